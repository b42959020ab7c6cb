// /sys/class/infiniband: data received and sent by the active ports, RDMA included.
#pragma once

#include "collectors/collector.hpp"
#include "collectors/traffic.hpp"

namespace nodeward::collectors {

class Infiniband : public Collector {
 public:
  void collect(const Sample& sample) override;
  [[nodiscard]] Reading mb_per_second() const { return {present_, traffic_.mb_per_second()}; }

 private:
  bool present_ = false;
  Traffic traffic_;
};

}  // namespace nodeward::collectors
