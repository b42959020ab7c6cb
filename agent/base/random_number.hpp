#pragma once

#include <sys/random.h>

#include <cstdint>

#include "agent/base/clock.hpp"

namespace nodeward {

// For names that should not collide. Early in boot, before the kernel has entropy, it uses the clock.
inline std::uint64_t random_number() {
  auto number = static_cast<std::uint64_t>(Clock::now().time_since_epoch().count());
  [[maybe_unused]] const ssize_t filled = ::getrandom(&number, sizeof number, GRND_NONBLOCK);
  return number;
}

}  // namespace nodeward
