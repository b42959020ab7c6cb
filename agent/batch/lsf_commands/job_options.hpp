// From bsub's options, on the command line and in a script, to a job. It only reads the files that the
// options name.
#pragma once

#include "agent/batch/lsf_commands/command.hpp"

namespace nodeward::lsf_commands {

// The options of a script's #BSUB lines, overridden by those `given`. Of a limit that is given twice, only
// the first is kept.
Result<Arguments> with_directives(std::string_view script, Arguments given);

// A file that bsub's operands name, and whose #BSUB lines count.
struct ScriptFile {
  std::string text;
  bool is_the_job = false;  // else the operands are still run as a command
};

// `parses_scripts` is LSB_BSUB_PARSE_SCRIPT. Where it is unset, only a file that could not run as a command
// is read.
Result<std::optional<ScriptFile>> script_named_by(const std::vector<std::string>& operands,
                                                  std::optional<bool> parses_scripts,
                                                  const Environment& environment);

// Sets the job's directory and the paths of its streams, from -cwd, -i, -o and -e. Its other options must be
// set.
Result<> read_paths(const Arguments& arguments, const Environment& environment, protocol::JobSpec& spec);

// Each -R, without any quotes round the whole. Clients that use no shell send those too.
std::vector<std::string> requirements_of(const Arguments& arguments);

Result<int> signal_number(const std::string& text);

Result<protocol::Submit> job_of(const Arguments& arguments, protocol::Payload payload,
                                const Environment& environment, std::string directory, protocol::Time now);

}  // namespace nodeward::lsf_commands
