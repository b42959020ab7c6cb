#include "agent/binding/audit.hpp"

#include <array>
#include <nlohmann/json.hpp>

#include "agent/base/text.hpp"
#include "agent/binding/ledger.hpp"
#include "agent/cli/verb.hpp"

namespace nodeward::cli {
namespace {

constexpr auto kAuditOptions = std::to_array<Option>({{"json", 0, "", "print JSON"}});

std::string as_json(const binding::Audit& audit) {
  auto findings = nlohmann::ordered_json::array();
  for (const auto& [kind, pids, message] : audit.findings)
    findings.push_back({{"kind", kind}, {"pids", pids}, {"message", message}});
  const nlohmann::ordered_json report{{"launches", audit.launches},
                                      {"processes", audit.processes},
                                      {"findings", findings},
                                      {"unchecked", audit.unchecked}};
  return report.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + "\n";
}

std::string as_text(const binding::Audit& audit) {
  std::string text;
  for (const binding::Finding& finding : audit.findings)
    text += formatted("{}: {}\n", finding.kind, finding.message);
  for (const std::string& gap : audit.unchecked) text += formatted("not checked: {}\n", gap);
  return formatted("{}{} (launches: {}, processes: {})\n", text, counted(audit.findings.size(), "finding"),
                   audit.launches, audit.processes);
}

Result<Answer> audit(const Arguments& arguments, const Environment& environment) {
  const binding::Ledger ledger = NW_TRY(binding::Ledger::open(environment));
  const binding::Witness witness;
  const binding::Audit result =
      binding::audit(NW_TRY(ledger.read(witness, TimePoint::max(), false)), witness);
  return Answer{arguments.has("json") ? as_json(result) : as_text(result),
                result.findings.empty() ? kYes : kNo};
}

}  // namespace

constexpr Verb kAudit{
    .summary = "find overlapping launches, stray threads and misplaced pages",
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
