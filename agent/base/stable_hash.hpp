// A hash that is the same in every build, so it may be stored. std::hash is not.
#pragma once

#include <cstdint>
#include <string_view>

namespace nodeward {

// MurmurHash64A, with the seed that gave the hashes in stored files and in the names of running units.
constexpr std::uint64_t stable_hash(std::string_view text) {
  constexpr std::uint64_t kSeed = 0xc70f6907;
  constexpr std::uint64_t kFactor = 0xc6a4a7935bd1e995;
  const auto mixed = [](std::uint64_t value) { return value ^ (value >> 47); };
  std::uint64_t hash = kSeed ^ (text.size() * kFactor);
  for (std::size_t start = 0; start < text.size(); start += 8) {
    const std::string_view bytes = text.substr(start, 8);
    std::uint64_t word = 0;
    for (std::size_t at = 0; at < bytes.size(); ++at)
      word |= std::uint64_t{static_cast<unsigned char>(bytes[at])} << (8 * at);
    hash = (hash ^ (bytes.size() == 8 ? mixed(word * kFactor) * kFactor : word)) * kFactor;
  }
  return mixed(mixed(hash) * kFactor);
}

}  // namespace nodeward
