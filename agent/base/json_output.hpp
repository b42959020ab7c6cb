// Writes JSON with its keys in a chosen order. nlohmann-json sorts them, up to its version 3.9.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace nodeward {

// Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text, bool ascii_only = false);
std::string json_number(double value);
std::string json_array(std::span<const std::string> items);
// One item a line, for a member of the outermost object.
std::string json_lines(std::span<const std::string> items);

// Indents JSON that these functions wrote, so that each value is on a line of its own.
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

}  // namespace nodeward
