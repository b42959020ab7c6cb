// From the words of a command line to text for sh. Pure.
#pragma once

#include <string>
#include <vector>

namespace nodeward::lsf_commands {

// A single word is read by the shell. Several words reach the program as they are.
std::string exact_command(const std::vector<std::string>& words);

// The same, but as in LSF, operators and redirections that stand alone act, and $LSB_ variables are expanded.
std::string job_command(const std::vector<std::string>& words);

}  // namespace nodeward::lsf_commands
