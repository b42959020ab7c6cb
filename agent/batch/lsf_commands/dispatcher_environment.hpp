// Where our commands find the lsf.conf that our dispatcher reads.
#pragma once

#include "agent/base/environment.hpp"

namespace nodeward::lsf_commands {

// For syntax::SiteFiles, which without LSF_ENVDIR would find the files of a real LSF on the same machine.
Environment with_dispatcher_environment(Environment environment);

}  // namespace nodeward::lsf_commands
