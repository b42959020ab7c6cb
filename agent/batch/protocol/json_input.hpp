// Checked access to nlohmann-json's values. An error names the way to the value: "hosts[2]: free: ...".
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "agent/base/json.hpp"
#include "agent/base/result.hpp"

namespace nodeward::protocol {

// Refuses a text that is nested very deeply, or has millions of values.
Result<Json> parse_json(std::string_view text);

// The key may be in any letter case, or a hand-written "Status" would be lost. An absent member is null.
const Json& member(const Json& object, std::string_view key);

Result<> expect_object(const Json& value);
Result<> expect_array(const Json& value);
Result<std::string> as_string(const Json& value);
Result<bool> as_flag(const Json& value);
Result<double> as_number(const Json& value);
Result<int> as_integer(const Json& value, int minimum, int maximum);

// Members. Without a fallback they are required.
Result<int> integer_in(const Json& object, std::string_view key, int minimum, int maximum,
                       std::optional<int> fallback = {});
Result<double> amount_in(const Json& object, std::string_view key);  // not negative; 0 if absent
Result<bool> flag_in(const Json& object, std::string_view key, bool fallback);
Result<std::string> string_in(const Json& object, std::string_view key,
                              std::optional<std::string_view> fallback = {});

// These call `read` on each item of an array, or each entry of an object, until one fails. The member may be
// absent.
Result<> for_each_item(const Json& object, std::string_view key,
                       const std::function<Result<>(const Json&)>& read);
Result<> for_each_entry(const Json& object, std::string_view key,
                        const std::function<Result<>(const std::string& name, const Json&)>& read);

}  // namespace nodeward::protocol
