// /proc/pressure: the share of the interval in which some task was stalled on I/O, or for want of memory.
#pragma once

#include <cstdint>
#include <optional>

#include "collectors/collector.hpp"

namespace nodeward::collectors {

class Pressure : public Collector {
 public:
  explicit Pressure(std::string_view resource) : resource_(resource) {}
  void collect(const Sample& sample) override;
  [[nodiscard]] Reading stalled_percent() const { return reading_; }

 private:
  std::string_view resource_;
  std::optional<std::uint64_t> stalled_us_;
  Reading reading_;
};

struct IoPressure : Pressure {
  IoPressure() : Pressure("io") {}
};

struct MemoryPressure : Pressure {
  MemoryPressure() : Pressure("memory") {}
};

}  // namespace nodeward::collectors
