// JSON for output. This header is slow to compile, so only sources include it.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

namespace nodeward {

using Json = nlohmann::json;

// It is all ASCII, so no control character reaches a terminal. Bytes that are not UTF-8 become U+FFFD.
inline std::string json_text(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}
inline Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

}  // namespace nodeward
