// The one set of names that --scheduler takes, whichever verb it is given to.
#pragma once

#include <string_view>

#include "agent/base/result.hpp"

namespace nodeward::settings {

enum class SchedulerKind { nodeward, ibm_lsf, volclava, openlava, slurm };

// In any letter case. Both `lsf` and `ibm` mean IBM LSF.
Result<SchedulerKind> parse_scheduler_name(std::string_view name);

}  // namespace nodeward::settings
