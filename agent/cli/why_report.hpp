// The forms in which `nodeward why` shows an account.
#pragma once

#include <span>

#include "collectors/accounts/account.hpp"

namespace nodeward::cli {

struct WhyStyle {
  bool is_json = false;
  bool has_timeline = false;
  bool is_watched = true;  // a daemon is running, so an account that has not ended is of a running job
};

// `runs` have one id, and the latest comes first. The others get a line each.
std::string why_report(std::span<const accounts::Account> runs, const WhyStyle& style);
// A line for each.
std::string why_list(std::span<const accounts::Account> all, const WhyStyle& style);

}  // namespace nodeward::cli
