// --spawn: the wrapper as its own small launcher.
#pragma once

#include <cstddef>
#include <functional>

#include "agent/base/result.hpp"

namespace nodeward::bind {

// Runs `become_task(rank)` in `count` children; it should exec, or return an exit status. Forwards signals
// and waits for them all. Returns the first failure, with 128 + N for signal N.
Result<int> spawn_tasks(std::size_t count, const std::function<int(std::size_t rank)>& become_task);

}  // namespace nodeward::bind
