#include "agent/batch/protocol/json.hpp"

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "agent/base/text.hpp"
#include "agent/lsf/syntax/encoding.hpp"

namespace nodeward::placement {
namespace {

constexpr std::size_t kDeepestJson = 32;
constexpr std::size_t kMaxJsonValues = 4'000'000;

// Takes the parser's events; a false result stops it.
class JsonBuilder {
 public:
  explicit JsonBuilder(std::string_view source) : source_(source) {}

  bool null() { return add({}); }
  bool boolean(bool value) { return add({Json::Kind::boolean, value ? 1.0 : 0.0}); }
  bool number_integer(std::int64_t value) { return add({Json::Kind::number, static_cast<double>(value)}); }
  bool number_unsigned(std::uint64_t value) { return add({Json::Kind::number, static_cast<double>(value)}); }
  bool number_float(double value, const std::string& /*text*/) { return add({Json::Kind::number, value}); }
  bool string(std::string& text) { return add({.kind = Json::Kind::string, .text = std::move(text)}); }
  bool binary(auto& /*bytes*/) { return null(); }
  bool start_object(std::size_t /*size*/) { return open(Json::Kind::object); }
  bool start_array(std::size_t /*size*/) { return open(Json::Kind::array); }
  bool end_object() { return end_array(); }
  bool end_array() {
    open_.pop_back();
    return true;
  }
  bool key(std::string& name) {
    key_ = std::move(name);
    return true;
  }
  bool parse_error(std::size_t position, const std::string& /*token*/, const std::exception& error) {
    constexpr std::size_t kLongestMessage = 200;
    std::string_view message = error.what();
    take_until(message, ']');  // the library's number for the error
    // `position` counts the bytes read, of which the last is the first bad one.
    const std::string_view character =
        source_.substr(std::clamp<std::size_t>(position, 1, source_.size() + 1) - 1, 3);
    error_ = fail("not JSON: {}",
                  syntax::with_lookalike(printable(trim(message).substr(0, kLongestMessage)), character));
    return false;
  }

  Result<Json> result() && { return error_ ? Result<Json>{*error_} : std::move(top_.items.front()); }

 private:
  bool add(Json value) {
    if (++count_ > kMaxJsonValues) error_ = fail("more than {} values", kMaxJsonValues);
    value.key = std::exchange(key_, {});
    open_.back()->items.push_back(std::move(value));
    return !error_;
  }

  bool open(Json::Kind kind) {
    if (open_.size() > kDeepestJson) error_ = fail("nested more than {} levels deep", kDeepestJson);
    if (!add({kind})) return false;
    open_.push_back(&open_.back()->items.back());
    return true;
  }

  std::string_view source_;
  Json top_;
  std::vector<Json*> open_{&top_};
  std::string key_;
  std::size_t count_ = 0;
  std::optional<Error> error_;
};

std::string_view name_of(Json::Kind kind) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"nothing", "true or false", "a number", "a string", "an array", "an object"});
  return kNames.at(static_cast<std::size_t>(kind));
}

}  // namespace

Result<Json> Json::parse(std::string_view source) {
  JsonBuilder builder{source};
  nlohmann::json::sax_parse(source.begin(), source.end(), &builder);
  return std::move(builder).result();
}

const Json& Json::operator[](std::string_view name) const {
  static const Json kAbsent;
  auto found = std::ranges::find(items, name, &Json::key);
  if (found == items.end())
    found =
        std::ranges::find_if(items, [&](const Json& item) { return equal_ignoring_case(item.key, name); });
  return found != items.end() ? *found : kAbsent;
}

Result<> Json::expect(Kind wanted) const {
  if (kind == wanted) return Ok{};
  return fail("expected {}, found {}", name_of(wanted), name_of(kind));
}

Result<std::int64_t> Json::integer(std::int64_t minimum, std::int64_t maximum) const {
  NW_TRY(expect(Kind::number));
  if (value < static_cast<double>(minimum) || value > static_cast<double>(maximum) ||
      value != std::floor(value))
    return fail("expected a whole number from {} to {}, found {}", minimum, maximum, value);
  return static_cast<std::int64_t>(value);
}

Result<int> Json::integer(std::string_view name, int minimum, int maximum,
                          std::optional<int> fallback) const {
  const Json& member = (*this)[name];
  if (!member && fallback) return *fallback;
  return static_cast<int>(NW_TRY(member.integer(minimum, maximum).within(name)));
}

Result<double> Json::amount(std::string_view name) const {
  const Json& member = (*this)[name];
  if (member) NW_TRY(member.expect(Kind::number).within(name));
  if (member.value < 0) return fail("{}: cannot be negative", printable(name));
  return member.value;
}

Result<bool> Json::flag(std::string_view name, bool fallback) const {
  const Json& member = (*this)[name];
  if (!member) return fallback;
  NW_TRY(member.expect(Kind::boolean).within(name));
  return member.value != 0;
}

Result<std::string> Json::string(std::string_view name, std::optional<std::string_view> fallback) const {
  const Json& member = (*this)[name];
  if (!member && fallback) return std::string{*fallback};
  NW_TRY(member.expect(Kind::string).within(name));
  if (member.text.empty()) return fail("{}: cannot be empty", name);
  return member.text;
}

std::string Json::position_of(const Json& item) const {
  return kind == Kind::array ? formatted("{}[{}]", key, &item - items.data())
                             : formatted("{}: {}", key, quote(item.key));
}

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

}  // namespace nodeward::placement
