// The variables that tell a task where it was bound. Pure.
#pragma once

#include "agent/affinity/planner.hpp"
#include "agent/base/environment.hpp"

namespace nodeward::binding {

// `policy_is_inherited`: an outer wrapper's memory policy, and so its variables, still hold.
void export_binding(Environment& environment, const affinity::TaskPlan& task, bool policy_is_inherited);

// Removes what export_binding() and export_openmp() set, which would be another job's.
void withdraw_binding(Environment& environment);

// One OpenMP place and thread for each allocated `place` (a core or a thread). A value that the user set is
// kept; one that an outer wrapper set for a larger claim is not.
// Several tasks get one place between them: each process pins its first thread to the first place, so with
// more they would all crowd onto one core.
void export_openmp(Environment& environment, const affinity::Machine& machine, const affinity::TaskPlan& task,
                   resreq::Level place, bool for_several_tasks);

}  // namespace nodeward::binding
