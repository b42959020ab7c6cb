// Users' names. It asks the name service, so the static ELIM must not use it.
#pragma once

#include <pwd.h>

#include <string>

namespace nodeward {

// Returns the uid as text if the user has no name.
inline std::string user_name(uid_t uid) {
  passwd entry{};
  passwd* account = nullptr;
  std::string strings(std::size_t{1} << 16, '\0');
  ::getpwuid_r(uid, &entry, strings.data(), strings.size(), &account);
  return account != nullptr ? account->pw_name : std::to_string(uid);
}

}  // namespace nodeward
