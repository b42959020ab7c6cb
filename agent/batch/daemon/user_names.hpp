// Users' names, looked up outside the event loop because a directory service may be slow.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>

#include "agent/batch/net/loop.hpp"

namespace nodeward::daemon {

class UserNames {
 public:
  explicit UserNames(std::function<void(uid_t)> on_found) : on_found_(std::move(on_found)) {}

  // Empty until the first look-up has ended. An old name is returned while it is looked up again.
  std::optional<std::string> find(uid_t user);

 private:
  struct Entry {
    std::optional<std::string> name;
    TimePoint expiry;
    net::Source lookup;
  };

  std::function<void(uid_t)> on_found_;
  std::map<uid_t, Entry> entries_;
};

}  // namespace nodeward::daemon
