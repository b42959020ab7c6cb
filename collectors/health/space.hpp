// Whether a file system has room, and whose files have filled it.
#pragma once

#include "collectors/free_space.hpp"
#include "collectors/health/check.hpp"

namespace nodeward::health {

// A rule that asks for no space only needs the file system not to be full. The owner of the files is sought
// only if `is_local`, because the search would load a server that all hosts share.
void check_space(Inspection& node, const Rule& rule, const collectors::FreeSpace& space, bool is_local);

}  // namespace nodeward::health
