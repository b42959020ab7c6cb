// The table of load indices. A new index is one collector and one row in indices.cpp.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "collectors/collector_set.hpp"

namespace nodeward::elim {

struct Index {
  std::string_view name;
  std::string_view meaning;
  int decimals;
  collectors::Reading (*read)(collectors::CollectorSet&);
  bool increasing = true;  // LSF's INCREASING: a larger value is a busier host
  bool by_default = false;
};

std::span<const Index> all_indices();
std::vector<std::string_view> index_names();
const Index* find_index(std::string_view name);

}  // namespace nodeward::elim
