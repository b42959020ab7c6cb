#include "collectors/health/users.hpp"

#include "agent/base/process.hpp"
#include "agent/base/text.hpp"

namespace nodeward::health {
namespace {

struct Account {
  std::string name;
  uid_t uid = 0;
};

Result<Account> look_up(Inspection& node, const std::string& key) {
  // Asking again at each pass would load a server that all hosts share.
  constexpr Duration kRetryTime = std::chrono::minutes{1};
  struct Answer {
    Result<Account> account = Error{};
    std::optional<TimePoint> asked;
  };
  auto& [account, asked] = node.memory<Answer>("user " + key);
  if (account || (asked && Clock::now() - *asked < kRetryTime)) return account;
  asked = Clock::now();
  const ProgramRunner runner{Environment{{"PATH=/usr/bin:/bin"}}, std::chrono::seconds{2}};
  const Result<ProgramResult> said = runner.run({"getent", "passwd", key});
  const std::vector<std::string_view> fields = split(said ? std::string_view{said->output} : "", ':');
  if (const auto uid = fields.size() > 2 ? parse_integer<uid_t>(fields[2]) : std::nullopt)
    return account = Account{std::string{fields[0]}, *uid};
  return account = said ? fail("no user is called {}", quote(key)) : said.error();
}

}  // namespace

Result<uid_t> uid_of(Inspection& node, const std::string& user) {
  if (const auto number = user == "root" ? 0 : parse_integer<uid_t>(user)) return *number;
  return NW_TRY(look_up(node, user)).uid;
}

std::string name_of(Inspection& node, uid_t uid) {
  return uid == 0 ? "root" : look_up(node, std::to_string(uid)).value_or({std::to_string(uid)}).name;
}

}  // namespace nodeward::health
