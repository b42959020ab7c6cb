// JSON as plain data, so that only json.cpp compiles the parser. Errors name the place: "hosts[2]: free:
// ...".
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/base/result.hpp"

namespace nodeward::placement {

struct Json {
  enum class Kind { null, boolean, number, string, array, object };

  Kind kind = Kind::null;
  double value = 0;  // of a number or a Boolean
  std::string key;   // in its object
  std::string text;
  std::vector<Json> items;

  static Result<Json> parse(std::string_view source);

  // In any letter case, or a hand-written "Status" would be lost. One that is absent is null, and has no
  // items.
  const Json& operator[](std::string_view name) const;
  explicit operator bool() const { return kind != Kind::null; }

  [[nodiscard]] Result<> expect(Kind wanted) const;
  [[nodiscard]] Result<std::int64_t> integer(std::int64_t minimum, std::int64_t maximum) const;

  // Members. Without a fallback they are required.
  [[nodiscard]] Result<int> integer(std::string_view name, int minimum, int maximum,
                                    std::optional<int> fallback = {}) const;
  [[nodiscard]] Result<double> amount(std::string_view name) const;  // not negative; 0 if absent
  [[nodiscard]] Result<bool> flag(std::string_view name, bool fallback) const;
  [[nodiscard]] Result<std::string> string(std::string_view name,
                                           std::optional<std::string_view> fallback = {}) const;

  // Calls `read` on each item of the member, which is absent or of that kind, until one fails.
  template <typename Read>
  Result<> for_each(std::string_view name, Kind container, Read read) const {
    const Json& member = (*this)[name];
    if (member) NW_TRY(member.expect(container).within(name));
    for (const Json& item : member.items) {
      if (const Result<> done = read(item); !done) return done.error().within(member.position_of(item));
    }
    return Ok{};
  }

 private:
  [[nodiscard]] std::string position_of(const Json& item) const;
};

// For writing. Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text, bool ascii_only = false);
std::string json_number(double value);
std::string json_array(std::span<const std::string> items);
// One item a line, for a member of the outermost object.
std::string json_lines(std::span<const std::string> items);

// What these functions wrote, with each value on a line of its own.
std::string json_indented(std::string_view json);

// Members whose values are JSON already.
class JsonObject {
 public:
  JsonObject& add(std::string_view name, std::string_view value);
  [[nodiscard]] bool empty() const { return members_.empty(); }
  [[nodiscard]] std::string text(std::string_view separator = ", ") const;

 private:
  std::vector<std::string> members_;
};

}  // namespace nodeward::placement
