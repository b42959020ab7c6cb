// The schedulers, and the one set of names that --scheduler takes, whichever verb it is given to.
#pragma once

#include <string_view>

#include "agent/base/result.hpp"

namespace nodeward::settings {

enum class SchedulerKind { nodeward, ibm_lsf, volclava, openlava, slurm };

struct SchedulerFacts {
  SchedulerKind kind;
  std::string_view name;  // also in stored records
  std::string_view title;
  std::string_view elim_name;  // under which its LIM starts our ELIM; empty: it has no LIM of LSF's
};

const SchedulerFacts& facts_of(SchedulerKind kind);
inline bool is_lsf(SchedulerKind kind) { return !facts_of(kind).elim_name.empty(); }

// In any letter case. Both `lsf` and `ibm` mean IBM LSF.
Result<SchedulerKind> parse_scheduler_name(std::string_view name);

}  // namespace nodeward::settings
