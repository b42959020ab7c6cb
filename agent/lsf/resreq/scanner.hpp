// A cursor over part of a requirement string. Its errors give the cause, the string and a caret.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "agent/base/result.hpp"

namespace nodeward::resreq {

// The code of an Error for what is valid in LSF, but not served here.
inline constexpr int kUnsupported = ENOTSUP;

// Every method skips leading blanks first.
class Scanner {
 public:
  Scanner(std::string_view whole, std::size_t begin, std::size_t end)
      : whole_(whole), at_(begin), end_(end) {}

  std::size_t position();
  std::string_view rest() { return whole_.substr(position(), end_ - position()); }
  void advance(std::size_t count) { at_ = position() + count; }

  bool accept(std::string_view symbol);
  Result<> expect(std::string_view symbol);
  // `alternatives` names what else could have come, as in "`:`".
  Result<> expect_end(std::string_view alternatives);

  // Letters, digits and underscores; empty if there are none.
  std::string_view word();
  Result<std::string> resource_name();
  // The position in `known` of the next word, in any letter case.
  Result<std::size_t> keyword(std::string_view what, std::span<const std::string_view> known);
  Result<int> positive_integer(std::string_view what, int maximum);

  // "expected WHAT, found ..." at the cursor.
  Error expected(std::string_view what);
  [[nodiscard]] Error error_at(std::size_t position, std::string_view cause) const;
  [[nodiscard]] Error unsupported_at(std::size_t position, std::string_view what) const;

 private:
  std::string_view whole_;
  std::size_t at_;
  std::size_t end_;
};

// LSF's formal name for an index that has an alias, such as swp for swap.
std::string_view formal_name(std::string_view name);

}  // namespace nodeward::resreq
