// The collectors that somebody has asked for, each made on first use, so that unused sources cost nothing.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <typeinfo>
#include <utility>
#include <vector>

#include "collectors/collector.hpp"

namespace nodeward::collectors {

class CollectorSet {
 public:
  CollectorSet(settings::CollectorSettings settings, Warn warn)
      : settings_(std::move(settings)), warn_(std::move(warn)) {}

  template <typename T>
  const T& use() {
    for (const auto& [type, collector] : collectors_) {
      if (*type == typeid(T)) return static_cast<const T&>(*collector);
    }
    return static_cast<const T&>(*collectors_.emplace_back(&typeid(T), std::make_unique<T>()).second);
  }

  void collect(const std::string& root, TimePoint now) {
    const auto before = std::exchange(previous_, now);
    const auto elapsed = before && now > *before ? std::optional{now - *before} : std::nullopt;
    for (const auto& [type, collector] : collectors_) collector->collect({root, elapsed, settings_, warn_});
  }

  [[nodiscard]] const settings::CollectorSettings& settings() const { return settings_; }
  [[nodiscard]] const Warn& warn() const { return warn_; }

 private:
  settings::CollectorSettings settings_;
  Warn warn_;
  std::optional<TimePoint> previous_;
  std::vector<std::pair<const std::type_info*, std::unique_ptr<Collector>>> collectors_;
};

}  // namespace nodeward::collectors
