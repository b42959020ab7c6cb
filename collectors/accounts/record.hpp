// An account as the text of a file. Pure.
//
// The first line has the version, and the last a checksum. Between them, each line is a name and its values,
// with tabs between. A reader skips the names that it does not know, so a release can add lines.
#pragma once

#include "agent/base/result.hpp"
#include "collectors/accounts/account.hpp"

namespace nodeward::accounts {

inline constexpr std::size_t kLargestRecordBytes = 8000;

std::string to_record(const Account& account);
Result<Account> parse_record(std::string_view text);

}  // namespace nodeward::accounts
