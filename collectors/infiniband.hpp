// /sys/class/infiniband: data received and sent by the active ports, RDMA included.
#pragma once

#include "collectors/collector.hpp"
#include "collectors/traffic.hpp"

namespace nodeward::collectors {

// The word in a port's file `state`, which is like "4: ACTIVE".
inline std::string_view port_state_in(std::string_view text) { return text.substr(text.rfind(' ') + 1); }

class Infiniband : public Collector {
 public:
  void collect(const Sample& sample) override;
  [[nodiscard]] Reading mb_per_second() const { return {present_, traffic_.mb_per_second()}; }

 private:
  bool present_ = false;
  Traffic traffic_;
};

}  // namespace nodeward::collectors
