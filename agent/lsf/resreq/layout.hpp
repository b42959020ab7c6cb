// The sections that say how a job lies over hosts: order[], span[], same[] and cu[].
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "agent/lsf/resreq/scanner.hpp"

namespace nodeward::resreq {

struct Order {
  struct Key {
    std::string resource;
    bool reversed = false;
    bool operator==(const Key&) const = default;
  };
  bool sorts_for_each_job = false;  // a leading "!"
  std::vector<Key> keys;
  bool operator==(const Order&) const = default;
};

struct Span {
  enum class Kind { hosts, ptile, block, stripe, gtile };

  Kind kind = Kind::hosts;
  std::optional<int> count;                           // hosts=-1 cancels the queue's span
  bool by_host_limit = false;                         // '!'
  std::vector<std::pair<std::string, int>> per_type;  // ptile for each host type or model
  bool operator==(const Span&) const = default;
};

struct ComputeUnits {
  enum class Preference { config, minavail, maxavail, bestfit, compact };

  std::string type;  // empty: the cluster's default
  std::optional<Preference> preference;
  std::optional<int> max_units;
  std::optional<int> min_slots_per_unit;
  bool balanced = false;
  bool exclusive = false;
  bool operator==(const ComputeUnits&) const = default;
};

// order[] and same[] may repeat, so these two add to what is there.
Result<> parse_order(Scanner& scanner, Order& order);
Result<> parse_same(Scanner& scanner, std::vector<std::string>& resources);
Result<Span> parse_span(Scanner& scanner);
Result<ComputeUnits> parse_compute_units(Scanner& scanner);

std::string to_string(const Order& order);
std::string to_string(const Span& span);
std::string to_string(const ComputeUnits& units);

}  // namespace nodeward::resreq
