// The node's indices, claims and audit findings, in Prometheus's text format.
#pragma once

#include "agent/binding/audit.hpp"
#include "agent/wire/messages.hpp"

namespace nodeward::node {

// What is unknown has no sample.
std::string metrics_text(const wire::Load& load, const std::optional<std::vector<binding::Claim>>& claims,
                         const std::optional<binding::Audit>& audit, wire::Time now);

// A reader sees the old text or the new, never a part.
Result<> replace_file(const std::string& path, std::string_view text);

}  // namespace nodeward::node
