// Users' names. It asks the name service, so the static ELIM must not use it.
#pragma once

#include <pwd.h>

#include <string>

namespace nodeward {

// Returns the uid as text if the user has no name.
inline std::string user_name(uid_t uid) {
  const passwd* const account = ::getpwuid(uid);
  return account != nullptr ? account->pw_name : std::to_string(uid);
}

}  // namespace nodeward
