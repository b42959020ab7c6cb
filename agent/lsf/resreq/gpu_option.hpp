// The value of bsub -gpu, such as "num=2/task:aff=no".
#pragma once

#include "agent/lsf/resreq/rusage.hpp"

namespace nodeward::resreq {

inline constexpr std::string_view kGpuResource = "ngpus_physical";

struct GpuOption {
  std::optional<int> count;
  std::optional<Reservation::Per> per;
  bool wants_near_cores = true;
};

// A job always gets whole GPUs of its own, so a key that asks for anything else is refused by name.
Result<GpuOption> parse_gpu_option(std::string_view text);

// Makes every alternative reserve the option's GPUs: one, unless the option or the alternative has a count.
Result<> reserve_gpus(const GpuOption& option, Rusage& rusage);

}  // namespace nodeward::resreq
