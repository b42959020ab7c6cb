// The site's esub programs, which may change or refuse a job as it is submitted.
#pragma once

#include "agent/batch/lsf_commands/command.hpp"
#include "agent/lsf/syntax/site_files.hpp"

namespace nodeward::lsf_commands {

// Set for an esub that our bsub runs.
inline constexpr std::string_view kOwnBsubVariable = "NODEWARD_BSUB";

// Runs $LSF_SERVERDIR/esub, then esub.NAME for each name in LSB_ESUB_METHOD and -a. They may edit the options
// and the job's environment.
Result<> run_esubs(const syntax::SiteFiles& files, std::string_view command, Arguments& arguments,
                   Environment& environment);

}  // namespace nodeward::lsf_commands
