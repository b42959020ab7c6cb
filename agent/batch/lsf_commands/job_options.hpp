// From bsub's options, on the command line and in a script, to a job. Pure, but for reading a host file.
#pragma once

#include "agent/batch/lsf_commands/command.hpp"

namespace nodeward::lsf_commands {

// The options of a script's #BSUB lines, overridden by those `given`.
Result<Arguments> with_directives(std::string_view script, Arguments given);

// A single word is read by the shell. Several words reach the program as they are.
std::string shell_command(const std::vector<std::string>& operands);

// IBM's manuals give an array's elements their inputs by `program input.\$LSB_JOBINDEX`. This lets the shell
// expand that one variable in the command of several words.
std::string with_index_expanded(std::string_view command);

Result<protocol::Submit> job_of(const Arguments& arguments, protocol::Payload payload,
                                const Environment& environment, std::string directory, protocol::Time now);

}  // namespace nodeward::lsf_commands
