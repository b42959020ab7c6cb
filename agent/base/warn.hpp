// Where code reports a problem that it can carry on from.
#pragma once

#include <functional>
#include <string_view>

namespace nodeward {

using Warn = std::function<void(std::string_view message)>;

}  // namespace nodeward
