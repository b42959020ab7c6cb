// bkill, bstop, bresume and brun.
#include <array>
#include <csignal>

#include "agent/base/text.hpp"
#include "agent/batch/lsf_commands/job_options.hpp"
#include "agent/batch/lsf_commands/job_text.hpp"
#include "agent/batch/net/client.hpp"

namespace nodeward::lsf_commands {
namespace {

using Action = protocol::SignalJobs::Action;

constexpr auto kChoosingFlags =
    std::to_array<Flag>({kUserFlag, kQueueFlag, kHostFlag, kNameFlag, kGroupFlag});
constexpr auto kBkillFlags = std::to_array<Flag>({
    {"s", "SIGNAL", "send that signal (default: INT, then TERM, then KILL)"},
    {"r", "", "kill at once, and do not wait for the host to confirm"},
    {"d", "", "record the job as DONE"},
    {"b", "", "accepted"},
    kUserFlag,
    kQueueFlag,
    kHostFlag,
    kNameFlag,
    kGroupFlag,
});
constexpr auto kBrunFlags =
    std::to_array<Flag>({{"m", "HOSTS", "where"}, {"f", "", "accepted: load never suspends a job"}});

template <Action Usual>
Result<Output> signal_jobs(const Arguments& arguments, const Environment& environment) {
  protocol::SignalJobs request{
      .filter = NW_TRY(filter_of(arguments)),
      .action = arguments.has("r") ? Action::remove : Usual,
      .counts_as_done = arguments.has("d"),
      // As in LSF, a filter without the id 0 means the latest job that it matches.
      .only_latest = arguments.operands.empty() && !arguments.has("J") && !arguments.has("g")};
  const auto is_given = [&](const Flag& flag) { return !arguments.last(flag.name).value_or("").empty(); };
  if (arguments.operands.empty() && std::ranges::none_of(kChoosingFlags, is_given))
    return fail("Job ID or one of '-m', '-u', '-q', '-g' and '-J' must be specified");
  // An empty variable in a script must not come to mean every job.
  for (const Flag& flag : kChoosingFlags) {
    if (request.filter.ids.empty() && trim(arguments.last(flag.name).value_or("none")).empty())
      return fail("Option -{} has an empty value", flag.name);
  }
  if (const auto signal = arguments.last("s")) {
    request.action = Action::signal;
    request.signal = NW_TRY(signal_number(*signal));
  }
  return output_of(NW_TRY(net::ask<protocol::Outcomes>(environment, request)));
}

Result<Output> brun(const Arguments& arguments, const Environment& environment) {
  const std::string hosts = join(arguments.all("m"), " ");
  if (arguments.operands.size() != 1 || trim(hosts).empty()) return fail("Usage: brun -m HOSTS ID");
  const protocol::ForceJob request{NW_TRY(protocol::parse_job_id(arguments.operands.front())), hosts};
  return output_of(NW_TRY(net::ask<protocol::Outcomes>(environment, request)));
}

}  // namespace

constexpr LsfCommand kBkill{.name = "bkill",
                            .operands = "[ID]...",
                            .summary = "Ends or signals jobs; the id 0 means all that match",
                            .flags = kBkillFlags,
                            .run = signal_jobs<Action::terminate>,
                            .unsupported = "app C l sla stat"};
constexpr LsfCommand kBstop{.name = "bstop",
                            .operands = "[ID]...",
                            .summary = "Suspends running jobs, and holds pending ones",
                            .flags = kChoosingFlags,
                            .run = signal_jobs<Action::stop>};
constexpr LsfCommand kBresume{.name = "bresume",
                              .operands = "[ID]...",
                              .summary = "Undoes bstop or bsub -H",
                              .flags = kChoosingFlags,
                              .run = signal_jobs<Action::resume>};
constexpr LsfCommand kBrun{.name = "brun",
                           .operands = "ID",
                           .summary = "Starts a pending job at once, even on a closed or full host",
                           .flags = kBrunFlags,
                           .run = brun};

}  // namespace nodeward::lsf_commands
