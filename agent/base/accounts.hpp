// Users' names. It asks the name service, so the static ELIM must not use it.
#pragma once

#include <grp.h>
#include <pwd.h>

#include <cerrno>
#include <string>
#include <vector>

namespace nodeward {

// Returns the uid as text if the user has no name.
inline std::string user_name(uid_t uid) {
  passwd entry{};
  passwd* account = nullptr;
  std::string strings(std::size_t{1} << 16, '\0');
  ::getpwuid_r(uid, &entry, strings.data(), strings.size(), &account);
  return account != nullptr ? account->pw_name : std::to_string(uid);
}

// The groups that the name service lists for the user.
inline std::vector<std::string> group_names_of(uid_t uid) {
  constexpr std::size_t kMaxGroups = 1024;
  passwd entry{};
  passwd* account = nullptr;
  std::string strings(std::size_t{1} << 16, '\0');
  ::getpwuid_r(uid, &entry, strings.data(), strings.size(), &account);
  std::vector<gid_t> ids(kMaxGroups);
  int count = account != nullptr ? static_cast<int>(kMaxGroups) : 0;
  if (account != nullptr) ::getgrouplist(account->pw_name, account->pw_gid, ids.data(), &count);
  ids.resize(std::min(kMaxGroups, static_cast<std::size_t>(count)));
  std::vector<std::string> names;
  for (const gid_t id : ids) {
    group its{};
    group* found = nullptr;
    while (::getgrgid_r(id, &its, strings.data(), strings.size(), &found) == ERANGE)
      strings.resize(4 * strings.size());
    if (found != nullptr) names.emplace_back(found->gr_name);
  }
  return names;
}

}  // namespace nodeward
