#include "agent/cores/bind/audit.hpp"

#include <array>

#include "agent/base/json_output.hpp"
#include "agent/base/text.hpp"
#include "agent/cli/verb.hpp"
#include "agent/cores/bind/ledger.hpp"

namespace nodeward::cli {
namespace {

constexpr auto kAuditOptions = std::to_array<Option>({{"json", 0, "", "print JSON"}});

std::string as_json(const bind::Audit& audit) {
  std::vector<std::string> findings;
  for (const auto& [kind, pids, message] : audit.findings) {
    std::vector<std::string> numbers;
    for (const pid_t pid : pids) numbers.push_back(std::to_string(pid));
    findings.push_back(JsonObject{}
                           .add("kind", json_string(kind))
                           .add("pids", json_array(numbers))
                           .add("message", json_string(message))
                           .text());
  }
  std::vector<std::string> unchecked;
  for (const std::string& each : audit.unchecked) unchecked.push_back(json_string(each));
  return json_indented(JsonObject{}
                           .add("launches", std::to_string(audit.launches))
                           .add("processes", std::to_string(audit.processes))
                           .add("findings", json_array(findings))
                           .add("unchecked", json_array(unchecked))
                           .text());
}

std::string as_text(const bind::Audit& audit) {
  std::string text;
  for (const bind::AuditFinding& finding : audit.findings)
    text += formatted("{}: {}\n", finding.kind, finding.message);
  for (const std::string& gap : audit.unchecked) text += formatted("not checked: {}\n", gap);
  return formatted("{}{} (launches: {}, processes: {})\n", text, counted(audit.findings.size(), "finding"),
                   audit.launches, audit.processes);
}

Result<Answer> audit(const Arguments& arguments, const Environment& environment) {
  const bind::Ledger ledger = NW_TRY(bind::Ledger::open(environment));
  const bind::LivenessProbe witness;
  const Result<planner::Machine> machine = ledger.machine();
  bind::Audit result = bind::audit(NW_TRY(ledger.read(witness, TimePoint::max())), witness,
                                   machine ? *machine : planner::Machine{});
  if (!machine) result.unchecked.push_back("the GPUs: " + machine.error().message);
  return Answer{arguments.has("json") ? as_json(result) : as_text(result),
                result.findings.empty() ? kYes : kNo};
}

}  // namespace

constexpr Verb kAudit{
    .summary = "find overlapping launches, stray threads, misplaced pages and tasks far from their GPU",
    .command =
        {.name = "nodeward audit",
         .introduction =
             "Usage: nodeward audit [--json]\n"
             "Finds launches that hold the same CPUs, threads outside their planned mask, and pages on the\n"
             "wrong NUMA node.",
         .options = kAuditOptions,
         .closing = "Only root can check other users' pages. Exit status: 0 with no finding, else 1."},
    .run = audit};

}  // namespace nodeward::cli
