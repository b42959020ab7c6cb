// Other programs, run from argument vectors in the root directory.
//
// Their input and output are memory files, not pipes, and each has a session of its own. So none can block
// on us, and none is ended by our death or by a key pressed at our terminal.
#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/base/clock.hpp"
#include "agent/base/environment.hpp"
#include "agent/base/fd.hpp"

namespace nodeward {

using Argv = std::vector<std::string>;

struct ProgramResult {
  int status = 0;  // 128 + N for signal N
  std::string output;
  std::string errors;

  // The message of a program that failed, as one printable line.
  [[nodiscard]] std::string complaint() const;
};

class BackgroundProgram {
 public:
  static Result<std::unique_ptr<BackgroundProgram>> start(const Argv& argv, const Environment& environment,
                                                          std::string_view input = "");
  BackgroundProgram() = default;
  BackgroundProgram(const BackgroundProgram&) = delete;
  BackgroundProgram& operator=(const BackgroundProgram&) = delete;
  // Kills the program if it still runs, but not what it started.
  ~BackgroundProgram();

  // Empty while it runs.
  Result<std::optional<ProgramResult>> poll();
  // Lets the program run on after this object is destroyed.
  void release() { pid_ = 0; }

 private:
  pid_t pid_ = 0;
  Fd output_;
  Fd errors_;
};

// Looks the program up in the PATH of `environment`.
std::optional<std::string> find_program(const std::string& name, const Environment& environment);

// Runs programs to their end, in one environment and with one time limit.
struct ProgramRunner {
  Environment environment;
  Duration limit = std::chrono::seconds{60};

  Result<ProgramResult> run(const Argv& argv, std::string_view input = "") const;
  // Any status but 0 is an error.
  Result<std::string> output_of(const Argv& argv, std::string_view input = "") const;
  // For a command whose output is of no interest.
  Result<> order(const Argv& argv) const;

  // Runs the program, and returns the result of `parse` on its output.
  template <typename T>
  Result<T> read(const Argv& argv, Result<T> (*parse)(std::string_view), std::string_view input = "") const {
    return parse(NW_TRY(output_of(argv, input))).within(argv.front());
  }
};

}  // namespace nodeward
