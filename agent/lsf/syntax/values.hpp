// Values of LSF's files that several programs read, and must read alike.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/lsf/syntax/document.hpp"

namespace nodeward::syntax {

Result<bool> parse_yes_or_no(std::string_view text);
Result<int> parse_count(std::string_view text, int minimum);

// The names on one line of ClusterAdmins: "Administrators = a b", or a row below that word.
Result<std::vector<std::string>> parse_administrators(const Line& line);

// "90" or "1:30".
std::optional<std::chrono::minutes> parse_hours_and_minutes(std::string_view text);

}  // namespace nodeward::syntax
