// The cluster's key: whoever holds it can run anything as anyone on every node that has it.
#pragma once

#include <string>

#include "agent/base/result.hpp"

namespace nodeward::net {

// Never replaces a file.
Result<> write_new_key(const std::string& path);
// Refuses a file that is another's, or that others can read.
Result<std::string> read_key(const std::string& path);

}  // namespace nodeward::net
