// Where our commands find the lsf.conf that our dispatcher reads.
#pragma once

#include "agent/base/environment.hpp"

namespace nodeward::commands {

// For syntax::SiteFiles, which without LSF_ENVDIR would find the files of a real LSF on the same machine.
Environment with_dispatchers_site(Environment environment);

}  // namespace nodeward::commands
