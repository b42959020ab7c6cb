// A hash that is the same in every build, so it may be stored. std::hash is not.
#pragma once

#include <cstdint>
#include <string_view>

namespace nodeward {

// FNV-1a.
constexpr std::uint64_t stable_hash(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return hash;
}

}  // namespace nodeward
