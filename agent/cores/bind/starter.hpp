// Binding a whole job from its own shell, for starter.sh. Whatever goes wrong here, the job must still run.
//
// A CPU mask can be set from outside, so the shell only has to set some variables. A memory policy can be
// set only by the process itself. For that, the shell must read its job file again under nodeward-bind, and
// that is safe only in a job file of LSF's, where nothing of the user's has run yet.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "agent/cores/bind/bind_request.hpp"

namespace nodeward::bind {

// Claims cores for the process `shell` and binds it. Returns the commands that the shell must then run.
Result<std::string> bind_job_shell(pid_t shell, BindOptions choices, const Environment& inherited,
                                   const Warn& warn);

// One of those commands: sets the memory policy that `environment` names, and becomes the shell again.
// `shell` is the program's file, and then all its arguments from argv[0]. Returns only if that fails.
Error restart_job_shell(const std::vector<std::string>& shell, const Environment& environment,
                        const Warn& warn);

// Whether starter.sh comes before all else in the user's part of a job file of LSF's.
bool is_restartable_job_file(std::string_view text);

}  // namespace nodeward::bind
