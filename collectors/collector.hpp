// A collector reads one kernel source below a root directory, and turns successive samples into readings.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/base/clock.hpp"
#include "agent/base/warn.hpp"
#include "agent/lsf/settings/collector_settings.hpp"

namespace nodeward::collectors {

// "This node has no such thing" and "it has, but the figure is unknown" are different answers, and neither
// is zero.
struct Reading {
  bool present = false;
  std::optional<double> value;

  static Reading absent() { return {}; }
  static Reading of(std::optional<double> value) { return {true, value}; }
};

struct Sample {
  const std::string& root;  // empty for this machine
  // Since the previous sample. Empty for the first, and where the clock did not advance.
  std::optional<Duration> elapsed;
  const settings::CollectorSettings& settings;
  const Warn& warn;
};

class Collector {
 public:
  Collector() = default;
  Collector(const Collector&) = delete;
  Collector& operator=(const Collector&) = delete;
  virtual ~Collector() = default;

  virtual void collect(const Sample& sample) = 0;
};

inline constexpr double kBytesPerMb = 1024.0 * 1024.0;  // LSF's MB

}  // namespace nodeward::collectors
