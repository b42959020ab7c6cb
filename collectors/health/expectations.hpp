// Reads the words of a row's EXPECT.
#pragma once

#include "collectors/health/check.hpp"

namespace nodeward::health {

Result<> read_expectations(const Check& check, std::string_view text, Rule& rule);

// For a row whose ITEM is a pattern of the kernel's names for `noun`s. It refuses what can match none, and a
// count that it cannot reach.
Result<> check_device_pattern(const Rule& rule, std::string_view noun);

// The names that a `file` row has for the kinds of files, such as "dir" for S_IFDIR.
std::string_view name_of_file_kind(mode_t kind);

}  // namespace nodeward::health
