#include "agent/lsf/syntax/host_pattern.hpp"

#include <cstdint>
#include <set>

#include "agent/base/text.hpp"

namespace nodeward::syntax {
namespace {

std::string_view short_name(std::string_view host) { return take_until(host, '.'); }

struct Range {
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  std::size_t width = 0;  // zeros are kept: [01-16] means two digits
};

Result<std::vector<Range>> parse_ranges(std::string_view text) {
  std::vector<Range> ranges;
  for (const std::string_view piece : split(text, ',')) {
    const std::size_t dash = piece.find_first_of("-:");
    const std::string_view start = piece.substr(0, dash);
    const auto first = parse_integer<std::uint64_t>(start);
    const auto last =
        dash == std::string_view::npos ? first : parse_integer<std::uint64_t>(piece.substr(dash + 1));
    if (!first || !last) return fail("{} is not a number or a range such as 01-16", quote(piece));
    if (*first > *last) return fail("the range {} runs backwards", quote(piece));
    ranges.push_back({*first, *last, start.size()});
  }
  if (ranges.empty()) return fail("`[]` holds no range");
  return ranges;
}

Result<> check_symbol(char symbol) {
  if (is_name_char(symbol) || contains(std::string_view{"-.*?"}, symbol)) return Ok{};
  return fail("a host name holds only letters, digits, `-`, `_` and `.`; separate names with blanks");
}

// Keeps the numbers that stand in the host's name. Each range's first number stays too, because a range in a
// domain is not compared with a host that has no domain.
std::vector<Range> narrowed(const std::vector<Range>& ranges, std::string_view host) {
  std::vector<Range> kept{{ranges.front().first, ranges.front().first, ranges.front().width}};
  std::set<std::string_view> seen;
  for (; !host.empty(); host.remove_prefix(1)) {
    for (std::size_t size = 1; size <= host.size() && is_digit(host[size - 1]); ++size) {
      const auto number = parse_integer<std::uint64_t>(host.substr(0, size));
      const auto has_it = [&](const Range& range) {
        return number >= range.first && number <= range.last &&
               formatted("{:0{}}", *number, range.width).size() == size;
      };
      if (std::ranges::any_of(ranges, has_it) && seen.insert(host.substr(0, size)).second)
        kept.push_back({*number, *number, size});
    }
  }
  return kept;
}

Result<std::vector<std::string>> append_ranges(const std::vector<std::string>& stems,
                                               const std::vector<Range>& ranges, std::size_t maximum) {
  std::vector<std::string> names;
  for (const std::string& stem : stems) {
    for (const Range& range : ranges) {
      if (range.last - range.first >= maximum - names.size()) return fail("more than {} names", maximum);
      for (std::uint64_t step = 0; step <= range.last - range.first; ++step)
        names.push_back(formatted("{}{:0{}}", stem, range.first + step, range.width));
    }
  }
  return names;
}

}  // namespace

Result<std::vector<std::string>> expand_ranges(std::string_view pattern, std::size_t maximum,
                                               std::optional<std::string_view> only_for_host) {
  constexpr std::size_t kLongestName = 255;
  std::vector<std::string> names(1);
  while (!pattern.empty()) {
    const bool has_range = contains(pattern, '[');
    const std::string_view literal = take_until(pattern, '[');
    for (const char symbol : literal) NW_TRY(check_symbol(symbol));
    if (names.back().size() + literal.size() > kLongestName)
      return fail("a name of more than {} characters", kLongestName);
    for (std::string& name : names) name += literal;
    if (!has_range) break;
    if (!contains(pattern, ']')) return fail("`[` has no `]`");
    const std::vector<Range> ranges = NW_TRY(parse_ranges(take_until(pattern, ']')));
    if (std::ranges::any_of(ranges, [](const Range& range) { return range.width > 20; }))
      return fail("a number of more than 20 digits");
    names = NW_TRY(append_ranges(names, only_for_host ? narrowed(ranges, *only_for_host) : ranges, maximum));
  }
  return names;
}

bool same_host(std::string_view a, std::string_view b) {
  return equal_ignoring_case(a, b) || equal_ignoring_case(short_name(a), b) ||
         equal_ignoring_case(a, short_name(b));
}

bool is_host_name(std::string_view name) {
  const auto fits = [](char c) { return is_name_char(c) || c == '-' || c == '.'; };
  const bool is_keyword = contains(words("all others none default"), lower(name));
  return !name.empty() && name.size() < 256 && is_name_char(name.front()) &&
         std::ranges::all_of(name, fits) && !is_keyword;
}

}  // namespace nodeward::syntax
