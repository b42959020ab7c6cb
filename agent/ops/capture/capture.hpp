// Copies what the collectors read of a machine into a root that elim.disk --replay takes.
#pragma once

#include <string>

#include "agent/base/result.hpp"
#include "collectors/collector.hpp"

namespace nodeward::capture {

// `from` is empty for this machine. Of the paths that `settings` name, only the links and directories are
// copied, and no file's content.
Result<> capture_root(const std::string& from, const std::string& to,
                      const settings::CollectorSettings& settings);

}  // namespace nodeward::capture
