// The summed rate of byte counters that come and go, such as one for each direction of each port.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "collectors/collector.hpp"

namespace nodeward::collectors {

class Traffic {
 public:
  using Counters = std::map<std::string, std::uint64_t>;

  // A counter that is new, or fell, is left out for this interval. With none left the rate is unknown.
  void update(Counters counters, double bytes_per_count, std::optional<Duration> elapsed);
  [[nodiscard]] std::optional<double> mb_per_second() const { return mb_per_second_; }

 private:
  Counters previous_;
  std::optional<double> mb_per_second_;
};

}  // namespace nodeward::collectors
