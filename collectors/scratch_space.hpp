// Free space in the scratch directory. A sample waits only briefly for the answer, because the mount may
// hang.
#pragma once

#include "collectors/collector.hpp"
#include "collectors/mount_watch.hpp"
#include "collectors/prober.hpp"

namespace nodeward::collectors {

class ScratchSpace : public Collector {
 public:
  void collect(const Sample& sample) override;
  [[nodiscard]] Reading free_mb() const { return reading_; }

 private:
  static constexpr Duration kLongestWait = std::chrono::milliseconds{200};

  void plan(const Sample& sample);

  MountWatch mounts_;
  Prober prober_{kLongestWait, Prober::Child::exits};
  Reading reading_;
};

}  // namespace nodeward::collectors
