// A fuzz target defines fuzz(), and states with require() what must hold for any input.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

namespace nodeward {

void fuzz(const std::string& input);

inline void require(bool holds) {
  if (!holds) std::abort();
}

}  // namespace nodeward

// NOLINTNEXTLINE(misc-definitions-in-headers): each target is a program with one source
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  nodeward::fuzz({data, data + size});
  return 0;
}
