// From an account to what slowed the job, and what can be done about it. Pure.
#pragma once

#include <functional>

#include "collectors/accounts/account.hpp"

namespace nodeward::accounts {

struct Finding {
  std::string kind;
  std::string subject;
  double percent = 0;                              // of the job's life; for `slots`, of its slots
  std::vector<std::pair<double, double>> periods;  // in seconds since the job began
  std::string message;
};

struct Verdict {
  std::vector<Finding> findings;    // the largest first
  std::vector<std::string> unseen;  // a sentence for each thing that could not be seen
};

Verdict judge(const Account& account, const std::function<std::string(uid_t)>& name_of);

// "45 s", "12 min", "2 h 10 min"
std::string duration_text(double seconds);

}  // namespace nodeward::accounts
