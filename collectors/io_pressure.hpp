// /proc/pressure/io: the share of the interval in which some task was stalled on I/O.
#pragma once

#include <cstdint>
#include <optional>

#include "collectors/collector.hpp"

namespace nodeward::collectors {

class IoPressure : public Collector {
 public:
  void collect(const Sample& sample) override;
  [[nodiscard]] Reading stalled_percent() const { return reading_; }

 private:
  std::optional<std::uint64_t> stalled_us_;
  Reading reading_;
};

}  // namespace nodeward::collectors
