// The dispatcher has one thread, so long work is done in steps, and other clients are served between them.
#pragma once

#include <functional>

namespace nodeward::dispatcher {

// Asked after each piece of work: whether the step may go on.
using HasTime = std::function<bool()>;

inline bool without_limit() { return true; }

}  // namespace nodeward::dispatcher
