// The one reader of a row of lsf.shared's Resource table, and of a row of the ResourceMap. Pure.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "agent/lsf/syntax/document.hpp"

namespace nodeward::syntax {

enum class ResourceType { numeric, boolean, string };

// Each cell has its own result, because some callers refuse a bad cell and others go on without it.
struct ResourceRow {
  std::string name;
  Result<ResourceType> type;
  Result<std::optional<std::chrono::seconds>> interval;  // empty: a static resource
  Result<std::optional<bool>> increasing;                // empty: the row does not say
  std::string description;
};

ResourceRow read_resource_row(const Row& row);

// Whether a row of the ResourceMap gives each host a value of its own.
bool is_mapped_to_each_host(const Row& row);

}  // namespace nodeward::syntax
