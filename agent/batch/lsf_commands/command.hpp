// LSF's commands, with its options, layouts and exit codes.
#pragma once

#include "agent/base/environment.hpp"
#include "agent/base/options.hpp"
#include "agent/batch/protocol/requests.hpp"

namespace nodeward::lsf_commands {

inline constexpr int kRefused = 255;

struct Output {
  std::string out;
  std::string err;
  int status = 0;
};

// LSF's options have one dash and any number of letters.
struct Flag {
  std::string_view name;
  std::string_view value_name;  // empty: takes no value
  std::string_view help;
};

struct LsfCommand {
  std::string_view name;
  std::string_view operands;  // for the usage line
  std::string_view summary;
  std::span<const Flag> flags;
  Result<Output> (*run)(const Arguments&, const Environment&);
  std::string_view unsupported;  // LSF's other options, which must not be taken for a glued value
  bool operands_end_options = false;
  std::string (*explain)(const Error&) = nullptr;  // turns a failure into its line for stderr
  std::vector<std::string> (*filter_words)(std::span<const std::string>) =
      nullptr;  // before options are read
};

// `given` does not include the command's name. A value may be glued on, and one-letter options may cluster.
Result<Arguments> read_flags(const LsfCommand& command, std::span<const std::string> given);

std::span<const LsfCommand* const> all_commands();
// Prints its output, and returns its exit status.
int run_command(const LsfCommand& command, std::span<const std::string> given,
                const Environment& environment);

// Successes go to stdout and failures to stderr.
Output output_of(const protocol::Outcomes& outcomes);

extern const LsfCommand kBadmin, kBhist, kBhosts, kBjobs, kBkill, kBlaunch, kBmgroup, kBparams, kBpeek,
    kBqueues, kBresume, kBrun, kBstop, kBsub, kLsadmin, kLsclusters, kLshosts, kLsid, kLsinfo, kLsload;

}  // namespace nodeward::lsf_commands
