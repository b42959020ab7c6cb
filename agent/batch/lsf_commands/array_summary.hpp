// bjobs -A.
#pragma once

#include "agent/batch/lsf_commands/command.hpp"

namespace nodeward::lsf_commands {

Result<Output> list_arrays(const Arguments& arguments, const Environment& environment);

}  // namespace nodeward::lsf_commands
