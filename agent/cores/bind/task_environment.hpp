// The variables that tell a task where it was bound. Pure.
#pragma once

#include <sys/types.h>

#include <optional>

#include "agent/base/environment.hpp"
#include "agent/cores/planner/planner.hpp"

namespace nodeward::bind {

// What a job asks for, where the scheduler does not take affinity[].
inline constexpr std::string_view kAffinityVariable = "NODEWARD_AFFINITY";
// Where the scheduler has placed the job.
inline constexpr std::string_view kHostFileVariable = "LSB_AFFINITY_HOSTFILE";
// Copies of those two, made when a job is bound. In a job that it submits, a value that still equals its copy
// was only inherited.
inline constexpr std::string_view kJobAffinityVariable = "NODEWARD_JOB_AFFINITY";
inline constexpr std::string_view kJobHostFileVariable = "NODEWARD_JOB_HOSTFILE";
// "NAME" or "NAME RANK": the claim, or the part of it, that a task and its children run in.
inline constexpr std::string_view kClaimVariable = "NODEWARD_CLAIM";
// The launcher's rank that an outer wrapper has already served, so that an inner one does not again.
inline constexpr std::string_view kLauncherVariable = "NODEWARD_LAUNCHER";

// `policy_is_inherited`: an outer wrapper's memory policy, and so its variables, still hold.
void export_binding(Environment& environment, const planner::TaskPlan& task, bool policy_is_inherited);
// The policy and nodes that export_binding() has named, if any.
std::optional<planner::TaskPlan> exported_memory_policy(const Environment& environment);
void withdraw_memory_policy(Environment& environment);

// Each is a list with commas. An empty one is not set.
struct DeviceLists {
  std::string gpus, gpu_indices, gpu_uuids, nics, nic_names;
};
void export_devices(Environment& environment, const DeviceLists& lists);

// Removes what export_binding(), export_devices() and export_openmp() set.
void withdraw_binding(Environment& environment);
// For a new job: removes all that it has inherited from the binding of the process that submitted it.
void withdraw_submitters_binding(Environment& environment);

// Tells starter.sh, in the process `shell`, that the job is bound already.
void mark_as_bound(Environment& environment, pid_t shell);

struct OpenMpUse {
  // The process may be an MPI launcher, whose ranks inherit its variables. No thread count suits both those
  // and one threaded program, so none is set, and OpenMP counts the CPUs in each process's mask.
  bool is_several_tasks = false;
  // OMP_PLACES makes OpenMP's library pin a program's first thread to the first place as soon as it is
  // loaded. Every process that the program then starts inherits that one place, so places are set only on
  // request.
  bool pins_threads = false;
};

// One OpenMP thread for each allocated `unit` (a core or a thread). A value that the user set is kept; one
// that an outer wrapper set for a larger claim is not.
void export_openmp(Environment& environment, const planner::Machine& machine, const planner::TaskPlan& task,
                   resreq::Level unit, OpenMpUse use);

}  // namespace nodeward::bind
