// A number in a file that is rewritten in place. So a write needs no space, and a killed writer leaves either
// the old number or the new one. It is not synced.
#pragma once

#include <cstdint>
#include <optional>

#include "agent/base/fd.hpp"

namespace nodeward {

class CounterFile {
 public:
  // Makes the file if need be.
  static Result<CounterFile> open(const std::string& path);
  // Empty if the file was missing, or holds no number.
  [[nodiscard]] std::optional<std::int64_t> value() const { return value_; }
  // The file holds something, but not a number.
  [[nodiscard]] bool is_damaged() const { return is_damaged_; }
  Result<> set(std::int64_t value);

 private:
  std::string path_;
  Fd file_;
  bool is_damaged_ = false;
  std::optional<std::int64_t> value_;
};

}  // namespace nodeward
