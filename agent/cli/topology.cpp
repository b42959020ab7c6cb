#include "agent/base/accounts.hpp"
#include "agent/base/table.hpp"
#include "agent/base/text.hpp"
#include "agent/cli/verb.hpp"
#include "agent/cores/bind/drivers.hpp"
#include "agent/cores/bind/ledger.hpp"
#include "agent/cores/bind/picture.hpp"
#include "collectors/jobs/job_table.hpp"

namespace nodeward::cli {
namespace {

using bind::Claim;

// A, B, ... Z, AA, AB, ...
std::string letters(std::size_t number) {
  constexpr std::size_t kLetters = 26;
  return (number < kLetters ? "" : letters(number / kLetters - 1)) +
         static_cast<char>('A' + number % kLetters);
}

pid_t first_pid_of(const Claim& claim, const bind::LivenessProbe& witness) {
  const auto first = std::ranges::find_if(claim.holders, &bind::Holder::is_alive);
  return witness.locate(first->identity).value_or(first->identity.pid);
}

std::string pids_of(const Claim& claim, const bind::LivenessProbe& witness) {
  const auto others = std::ranges::count_if(claim.holders, &bind::Holder::is_alive) - 1;
  return formatted("{}{}", first_pid_of(claim, witness), others > 0 ? formatted(" +{}", others) : "");
}

Result<Answer> topology(const Arguments& /*arguments*/, const Environment& environment) {
  const bind::Ledger ledger = NW_TRY(bind::Ledger::open(environment));
  planner::Machine machine = NW_TRY(ledger.machine());
  bind::ask_drivers(machine, {.gpus = true, .nics = true});
  const bind::LivenessProbe witness;
  std::vector<Claim> claims = NW_TRY(ledger.read(witness, TimePoint::max()));
  // Inner launches are drawn over the job that they divide.
  std::ranges::stable_sort(claims, {}, [](const Claim& claim) { return claim.within.size(); });

  const jobs::JobTable jobs{""};
  bind::Picture picture{machine};
  TextTable table{"lllrlll"};
  table.add({"LAUNCH", "USER", "PID", "TASKS", "CPUS", "MEMORY", "COMMAND"});
  for (std::size_t i = 0; i < claims.size(); ++i) {
    const Claim& claim = claims[i];
    const planner::Plan tasks = claim.held_tasks();
    const planner::TaskPlan all = union_of(tasks);
    picture.mark(all.reserved, '+', "closed to other jobs");
    picture.label(all.allocated, letters(i), i);
    const auto outer =
        claim.within.empty() ? claims.end() : std::ranges::find(claims, claim.within.back(), &Claim::name);
    table.add({letters(i) + (outer != claims.end()
                                 ? " in " + letters(static_cast<std::size_t>(outer - claims.begin()))
                                 : ""),
               user_name(claim.owner), pids_of(claim, witness), std::to_string(tasks.size()),
               all.allocated.ranges(), memory_text(all),
               claim.command + jobs.phrase_for(first_pid_of(claim, witness))});
  }
  const std::string holders =
      claims.empty() ? formatted("No launch holds a claim in {}.\n", printable(ledger.path())) : table.text();
  return Answer{
      formatted("{}\n{}", picture.draw("A B ... launches", bind::wants_colour(environment)), holders)};
}

}  // namespace

constexpr Verb kTopology{
    .summary = "draw this machine, and who holds which cores now",
    .command = {.name = "nodeward topology",
                .introduction =
                    "Usage: nodeward topology\n"
                    "Draws this machine's sockets, NUMA nodes, cores and devices, and who holds which now.",
                .closing = "NODEWARD_LEDGER=DIR reads another ledger; NO_COLOR=1 turns colour off."},
    .run = topology};

}  // namespace nodeward::cli
