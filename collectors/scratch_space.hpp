// Free space in the scratch directory.
//
// statvfs() on a hung mount never returns and may not be killable, so a child process makes the call. A
// sample waits for it only briefly, and no second child starts until the first has ended.
#pragma once

#include <sys/types.h>

#include <optional>

#include "agent/base/fd.hpp"
#include "collectors/collector.hpp"

namespace nodeward::collectors {

class ScratchSpace : public Collector {
 public:
  ScratchSpace() = default;
  ~ScratchSpace() override;

  void collect(const Sample& sample) override;
  [[nodiscard]] Reading free_mb() const { return reading_; }

 private:
  void start_probe(const Sample& sample);
  std::optional<Reading> finish_probe(Duration patience, const Sample& sample);

  pid_t probe_ = -1;
  Fd answer_;
  Reading reading_;
};

}  // namespace nodeward::collectors
