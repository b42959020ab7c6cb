#include "agent/batch/protocol/codec.hpp"

#include <algorithm>
#include <limits>

#include "agent/base/files.hpp"

namespace nodeward::protocol {

void Writer::put(const std::string& text) {
  put_number(text.size());
  bytes_ += text;
}

// Seven bits a byte, lowest first; the top bit says that more follow.
void Writer::put_number(std::uint64_t number) {
  for (; number >= 0x80; number >>= 7) bytes_ += static_cast<char>(number | 0x80);
  bytes_ += static_cast<char>(number);
}

void Writer::insert_length(std::size_t start) {
  Writer length;
  length.put_number(bytes_.size() - start);
  bytes_.insert(start, length.bytes_);
}

Reader::Reader(std::string_view bytes) : rest_(bytes), budget_bytes_(4 * kMiB + 16 * bytes.size()) {}

void Reader::get(IdSet& ids) {
  auto parsed = IdSet::parse(take_bytes());
  failed_ |= !parsed;
  ids = std::move(parsed).value_or({});
}

// Infinity is clamped, so that a sum that has overflowed does not make a whole reply or the database
// unreadable.
void Reader::get(double& number) {
  constexpr double kLargest = std::numeric_limits<double>::max();
  number = std::clamp(std::bit_cast<double>(take_number()), -kLargest, kLargest);
  failed_ |= std::isnan(number);
}

std::uint64_t Reader::take_number(std::uint64_t maximum) {
  std::uint64_t number = 0;
  for (int shift = 0; shift < 64 && !rest_.empty() && !failed_; shift += 7) {
    const auto byte = static_cast<unsigned char>(rest_.front());
    rest_.remove_prefix(1);
    number |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte >= 0x80) continue;
    if (number <= maximum) return number;
    break;
  }
  failed_ = true;
  return 0;
}

std::string_view Reader::take_bytes() {
  const std::size_t size = take_count(0);
  return std::exchange(rest_, rest_.substr(size)).substr(0, size);
}

std::size_t Reader::take_count(std::size_t item_bytes) {
  const std::uint64_t count = take_number();
  failed_ |= count > rest_.size() || count * item_bytes > budget_bytes_;
  if (failed_) return 0;
  budget_bytes_ -= count * item_bytes;
  return count;
}

}  // namespace nodeward::protocol
