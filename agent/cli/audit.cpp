#include "agent/cores/bind/audit.hpp"

#include <array>

#include "agent/base/json.hpp"
#include "agent/base/text.hpp"
#include "agent/cli/verb.hpp"
#include "agent/cores/bind/ledger.hpp"

namespace nodeward::cli {
namespace {

constexpr auto kAuditOptions = std::to_array<Option>({{"json", 0, "", "print JSON"}});

std::string as_json(const bind::Audit& audit) {
  Json findings = Json::array();
  for (const auto& [kind, pids, message] : audit.findings)
    findings.push_back({{"kind", kind}, {"pids", pids}, {"message", message}});
  const Json all{{"launches", audit.launches},
                 {"processes", audit.processes},
                 {"findings", findings},
                 {"unchecked", audit.unchecked}};
  return json_text(all, 2) + "\n";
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
  const std::vector<bind::Claim> claims = NW_TRY(ledger.read(witness, TimePoint::max()));
  bind::Audit result =
      bind::audit(claims, witness, jobs::JobTable{""}, machine ? *machine : planner::Machine{});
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
