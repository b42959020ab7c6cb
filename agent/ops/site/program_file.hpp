// What the bytes of a program tell, so that a program for another processor need not be run. Pure.
#pragma once

#include <string>
#include <string_view>

namespace nodeward::site {

inline constexpr std::size_t kLargestProgram = std::size_t{256} << 20;

struct ProgramFile {
  std::string processor;  // as `uname -m` names it; empty for a script
  std::string release;  // of nodeward; empty for another program, one before 0.3.0, or one that is cut short

  static ProgramFile of(std::string_view bytes);
  // A file that cannot be read tells nothing.
  static ProgramFile read(const std::string& path);
};

}  // namespace nodeward::site
