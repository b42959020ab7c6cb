// /proc/net/dev: bytes received and sent by the physical interfaces.
#pragma once

#include "collectors/collector.hpp"
#include "collectors/traffic.hpp"

namespace nodeward::collectors {

class Network : public Collector {
 public:
  void collect(const Sample& sample) override;
  [[nodiscard]] Reading mb_per_second() const { return {present_, traffic_.mb_per_second()}; }

 private:
  bool present_ = false;
  Traffic traffic_;
};

}  // namespace nodeward::collectors
