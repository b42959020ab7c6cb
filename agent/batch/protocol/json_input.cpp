#include "agent/batch/protocol/json_input.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "agent/base/text.hpp"
#include "agent/lsf/syntax/encoding.hpp"

namespace nodeward::protocol {
namespace {

// The library has no limits of its own, and its older versions free nested values by recursion.
Result<> check_limits(std::string_view text) {
  constexpr int kMaxDepth = 32;
  constexpr int kMaxValues = 4'000'000;
  int depth = 0;
  int values = 0;
  bool is_in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '\\') ++at;
    if (c == '"') is_in_string = !is_in_string;
    if (is_in_string) continue;
    if (c == ']' || c == '}') --depth;
    if ((c == '[' || c == '{') && ++depth > kMaxDepth)
      return fail("nested more than {} levels deep", kMaxDepth);
    if ((c == '[' || c == '{' || c == ',') && ++values > kMaxValues)
      return fail("more than {} values", kMaxValues);
  }
  return Ok{};
}

Error wrong_type(std::string_view wanted, const Json& value) {
  const char* const found = value.is_null()      ? "nothing"
                            : value.is_boolean() ? "true or false"
                            : value.is_number()  ? "a number"
                            : value.is_string()  ? "a string"
                            : value.is_array()   ? "an array"
                                                 : "an object";
  return fail("expected {}, found {}", wanted, found);
}

std::string without_error_number(std::string_view message) {
  constexpr std::size_t kLongestMessage = 200;
  take_until(message, ']');
  return printable(trim(message).substr(0, kLongestMessage));
}

}  // namespace

Result<Json> parse_json(std::string_view text) {
  NW_TRY(check_limits(text));
  try {
    return Json::parse(text.begin(), text.end());
  } catch (const Json::parse_error& error) {
    // `byte` counts the bytes read, of which the last is the first bad one.
    const auto lookalike =
        syntax::find_lookalike(text.substr(std::clamp<std::size_t>(error.byte, 1, text.size() + 1) - 1, 3));
    return fail("not JSON: {}{}", without_error_number(error.what()),
                lookalike ? formatted(" ({})", *lookalike) : "");
  } catch (const Json::exception& error) {
    return fail("not JSON: {}", without_error_number(error.what()));
  }
}

const Json& member(const Json& object, std::string_view key) {
  static const Json kAbsent;
  if (!object.is_object()) return kAbsent;
  if (const auto exact = object.find(std::string{key}); exact != object.end()) return *exact;
  for (auto each = object.begin(); each != object.end(); ++each) {
    if (equal_ignoring_case(each.key(), key)) return *each;
  }
  return kAbsent;
}

Result<> expect_object(const Json& value) {
  if (!value.is_object()) return wrong_type("an object", value);
  return Ok{};
}

Result<> expect_array(const Json& value) {
  if (!value.is_array()) return wrong_type("an array", value);
  return Ok{};
}

Result<std::string> as_string(const Json& value) {
  if (!value.is_string()) return wrong_type("a string", value);
  return value.get<std::string>();
}

Result<bool> as_flag(const Json& value) {
  if (!value.is_boolean()) return wrong_type("true or false", value);
  return value.get<bool>();
}

Result<double> as_number(const Json& value) {
  if (!value.is_number()) return wrong_type("a number", value);
  return value.get<double>();
}

Result<int> as_integer(const Json& value, int minimum, int maximum) {
  const double number = NW_TRY(as_number(value));
  if (number < minimum || number > maximum || number != std::floor(number))
    return fail("expected a whole number from {} to {}, found {}", minimum, maximum, number);
  return static_cast<int>(number);
}

Result<int> integer_in(const Json& object, std::string_view key, int minimum, int maximum,
                       std::optional<int> fallback) {
  const Json& value = member(object, key);
  if (value.is_null() && fallback) return *fallback;
  return as_integer(value, minimum, maximum).within(key);
}

Result<double> amount_in(const Json& object, std::string_view key) {
  const Json& value = member(object, key);
  const double amount = value.is_null() ? 0 : NW_TRY(as_number(value).within(key));
  if (amount < 0) return fail("{}: cannot be negative", printable(key));
  return amount;
}

Result<bool> flag_in(const Json& object, std::string_view key, bool fallback) {
  const Json& value = member(object, key);
  if (value.is_null()) return fallback;
  return as_flag(value).within(key);
}

Result<std::string> string_in(const Json& object, std::string_view key,
                              std::optional<std::string_view> fallback) {
  const Json& value = member(object, key);
  if (value.is_null() && fallback) return std::string{*fallback};
  std::string text = NW_TRY(as_string(value).within(key));
  if (text.empty()) return fail("{}: cannot be empty", key);
  return text;
}

Result<> for_each_item(const Json& object, std::string_view key,
                       const std::function<Result<>(const Json&)>& read) {
  const Json& items = member(object, key);
  if (!items.is_null()) NW_TRY(expect_array(items).within(key));
  for (std::size_t at = 0; at < items.size(); ++at) {
    if (const Result<> done = read(items[at]); !done)
      return done.error().within(formatted("{}[{}]", key, at));
  }
  return Ok{};
}

Result<> for_each_entry(const Json& object, std::string_view key,
                        const std::function<Result<>(const std::string& name, const Json&)>& read) {
  const Json& entries = member(object, key);
  if (!entries.is_null()) NW_TRY(expect_object(entries).within(key));
  for (auto entry = entries.begin(); entry != entries.end(); ++entry) {
    if (const Result<> done = read(entry.key(), *entry); !done)
      return done.error().within(formatted("{}: {}", key, quote(entry.key())));
  }
  return Ok{};
}

}  // namespace nodeward::protocol
