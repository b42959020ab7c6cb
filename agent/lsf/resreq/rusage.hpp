// The rusage[] section: what a job reserves.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "agent/lsf/resreq/quantity.hpp"
#include "agent/lsf/resreq/scanner.hpp"

namespace nodeward::resreq {

struct Reservation {
  enum class Per { job, host, task };

  std::string resource;
  Quantity amount;
  std::optional<Per> per;
  std::optional<std::chrono::seconds> duration;
  std::optional<bool> decays;
  bool operator==(const Reservation&) const = default;
};

struct Rusage {
  // Tried left to right. Within one, a resource appears once.
  std::vector<std::vector<Reservation>> alternatives;
  bool operator==(const Rusage&) const = default;
};

// Adds the section to `rusage`, which may hold earlier ones.
Result<> parse_rusage(Scanner& scanner, Rusage& rusage);
std::string to_string(const Rusage& rusage);

}  // namespace nodeward::resreq
