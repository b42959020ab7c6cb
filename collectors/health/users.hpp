// Users' names and numbers. The static ELIM cannot load the name service's modules, so getent is asked.
#pragma once

#include "collectors/health/inspection.hpp"

namespace nodeward::health {

// `user` is a name or a number. An answer is kept for as long as the process lives.
Result<uid_t> uid_of(Inspection& node, const std::string& user);
// The number as text, if the user has no name.
std::string name_of(Inspection& node, uid_t uid);

}  // namespace nodeward::health
