#include "agent/base/json_output.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "agent/base/format.hpp"
#include "agent/base/text.hpp"

namespace nodeward {

std::string json_string(std::string_view text, bool ascii_only) {
  return nlohmann::json(std::string{text})
      .dump(-1, ' ', ascii_only, nlohmann::json::error_handler_t::replace);
}

std::string json_number(double value) { return std::isfinite(value) ? formatted("{}", value) : "null"; }

std::string json_array(std::span<const std::string> items) { return formatted("[{}]", join(items, ", ")); }

std::string json_lines(std::span<const std::string> items) {
  return items.empty() ? "[]" : formatted("[\n  {}]", join(items, ",\n  "));
}

std::string json_indented(std::string_view json) {
  std::string text;
  std::size_t depth = 0;
  const auto new_line = [&] { text.append("\n").append(2 * depth, ' '); };
  for (std::size_t at = 0; at < json.size(); ++at) {
    const char c = json[at];
    const std::size_t start = at;
    if (c == '"') {
      for (++at; json[at] != '"'; ++at) at += json[at] == '\\' ? 1U : 0U;
    } else if (json.substr(at, 2) == "{}" || json.substr(at, 2) == "[]") {
      ++at;
    } else if (c == '}' || c == ']') {
      --depth;
      new_line();
    }
    if (!is_blank(c)) text += json.substr(start, at + 1 - start);
    if (at == start && (c == '{' || c == '[')) ++depth;
    if (at == start && (c == '{' || c == '[' || c == ',')) new_line();
    if (c == ':') text += ' ';
  }
  return text + "\n";
}

JsonObject& JsonObject::add(std::string_view name, std::string_view value) {
  members_.push_back(formatted("{}: {}", json_string(name), value));
  return *this;
}

std::string JsonObject::text(std::string_view separator) const {
  return formatted("{{{}}}", join(members_, separator));
}

}  // namespace nodeward
