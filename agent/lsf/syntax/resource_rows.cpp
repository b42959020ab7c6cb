#include "agent/lsf/syntax/resource_rows.hpp"

#include "agent/base/text.hpp"
#include "agent/lsf/syntax/values.hpp"

namespace nodeward::syntax {
namespace {

Result<ResourceType> read_type(const std::string& cell) {
  const std::string type = lower(cell);
  if (type == "numeric") return ResourceType::numeric;
  if (type == "string") return ResourceType::string;
  if (type.empty() || type == "boolean") return ResourceType::boolean;
  return fail("TYPE: expected Boolean, Numeric or String, found {}", quote(cell));
}

Result<std::optional<std::chrono::seconds>> read_interval(const std::string& cell) {
  if (cell.empty()) return std::optional<std::chrono::seconds>{};
  return std::optional{std::chrono::seconds{NW_TRY(parse_count(cell, 1).within("INTERVAL"))}};
}

Result<std::optional<bool>> read_increasing(const std::string& cell) {
  if (cell.empty()) return std::optional<bool>{};
  return std::optional{NW_TRY(parse_yes_or_no(cell).within("INCREASING"))};
}

}  // namespace

ResourceRow read_resource_row(const Row& row) {
  return {row["RESOURCENAME"], read_type(row["TYPE"]), read_interval(row["INTERVAL"]),
          read_increasing(row["INCREASING"]), row["DESCRIPTION"]};
}

bool is_mapped_to_each_host(const Row& row) {
  return replace_all(lower(row["LOCATION"]), " ", "").find("[default]") != std::string::npos;
}

}  // namespace nodeward::syntax
