// Users' names, looked up outside the event loop because a directory service may be slow.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>

#include "agent/node/loop.hpp"

namespace nodeward::service {

class UserNames {
 public:
  explicit UserNames(std::function<void(uid_t)> on_found) : on_found_(std::move(on_found)) {}

  // Empty until the first look-up has ended. An old name is returned while it is looked up again.
  std::optional<std::string> find(uid_t user);
  // As of the last look-up.
  const std::vector<std::string>& groups_of(uid_t user) { return entries_[user].groups; }

 private:
  struct Entry {
    std::optional<std::string> name;
    std::vector<std::string> groups;
    TimePoint expiry;
    node::Source lookup;
  };

  std::function<void(uid_t)> on_found_;
  std::map<uid_t, Entry> entries_;
};

}  // namespace nodeward::service
