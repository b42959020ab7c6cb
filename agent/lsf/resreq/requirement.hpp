// LSF's resource requirement strings as typed values. Pure. Parsing what to_string() prints gives the same
// value again.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/base/warn.hpp"
#include "agent/lsf/resreq/affinity.hpp"
#include "agent/lsf/resreq/layout.hpp"
#include "agent/lsf/resreq/rusage.hpp"
#include "agent/lsf/resreq/select.hpp"

namespace nodeward::resreq {

struct Requirement {
  std::optional<Expression> select;
  Order order;
  Rusage rusage;
  std::optional<Span> span;
  std::vector<std::string> same;
  std::optional<ComputeUnits> compute_units;
  std::optional<Affinity> affinity;
  bool operator==(const Requirement&) const = default;
};

// One string for each -R. Selects are joined with &&; order, rusage and same add up.
Result<Requirement> parse_requirement(std::span<const std::string> texts);
std::string to_string(const Requirement& requirement);

// What binding needs of a requirement.
struct BindingRequirement {
  std::optional<Affinity> affinity;
  std::optional<Reservation> memory;  // looked for only under membind=localonly
};

// Does not look inside the other sections, so that forms which only the scheduler knows do no harm. The
// memory is read only under membind=localonly, or with `is_memory_bound`.
Result<BindingRequirement> parse_binding_requirement(std::span<const std::string> texts, const Warn& warn,
                                                     bool is_memory_bound = false);

}  // namespace nodeward::resreq
