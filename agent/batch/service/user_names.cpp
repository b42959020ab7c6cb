#include "agent/batch/service/user_names.hpp"

#include "agent/base/accounts.hpp"
#include "agent/node/log.hpp"

namespace nodeward::service {

std::optional<std::string> UserNames::find(uid_t user) {
  static constexpr Duration kTimeToKeepAName = std::chrono::minutes{10};
  Entry& entry = entries_[user];
  if (Clock::now() < entry.expiry) return entry.name;
  const auto found = std::make_shared<std::pair<std::string, std::vector<std::string>>>();
  Result<node::Source> lookup = node::Source::background(
      [found, user] {
        *found = {user_name(user), group_names_of(user)};
      },
      [this, found, user] {
        Entry& its = entries_[user];
        its.lookup = {};
        std::tie(its.name, its.groups) = *found;
        its.expiry = Clock::now() + kTimeToKeepAName;
        on_found_(user);
      });
  if (!lookup) {
    node::log_rarely(lookup.error().message);
    return entry.name.value_or(std::to_string(user));
  }
  entry.lookup = std::move(*lookup);
  entry.expiry = TimePoint::max();
  return entry.name;
}

}  // namespace nodeward::service
