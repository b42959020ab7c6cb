#include "agent/batch/runner/metrics.hpp"

#include "agent/base/text.hpp"

namespace nodeward::runner {
namespace {

std::string gauge(std::string_view name, std::string_view help) {
  return formatted("# HELP nodeward_{0} {1}\n# TYPE nodeward_{0} gauge\n", name, help);
}

template <typename Number>
std::string gauge(std::string_view name, std::string_view help, Number value) {
  return gauge(name, help) + formatted("nodeward_{} {}\n", name, value);
}

}  // namespace

std::string metrics_text(const protocol::Load& load, const std::optional<std::vector<bind::Claim>>& claims,
                         const std::optional<bind::Audit>& audit, protocol::Time now) {
  std::string text = gauge("sample_timestamp_seconds", "When this file was written.",
                           std::chrono::floor<std::chrono::seconds>(now).time_since_epoch().count());
  text += gauge("load_index", "A load index, in the unit that lsinfo gives.");
  // The supervisor lets through only names that need no escapes.
  for (const auto& [name, value] : load.numbers)
    text += formatted("nodeward_load_index{{name=\"{}\"}} {}\n", name, value);
  if (claims) {
    IdSet held;
    for (const bind::Claim& claim : *claims) held |= claim.held_cpus();
    text += gauge("claims", "Live launches in the core ledger.", claims->size());
    text += gauge("claimed_cpus", "Hardware threads that those launches hold.", held.ids().size());
  }
  if (!audit) return text;
  text += gauge("audit_findings", "What nodeward audit finds, by kind.");
  for (const std::string_view kind : {"overlap", "cpus", "memory"}) {
    text += formatted("nodeward_audit_findings{{kind=\"{}\"}} {}\n", kind,
                      std::ranges::count(audit->findings, kind, &bind::AuditFinding::kind));
  }
  return text + gauge("audit_unchecked", "Things that the audit could not see.", audit->unchecked.size());
}

}  // namespace nodeward::runner
