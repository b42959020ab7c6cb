// The daemon's log: the journal under systemd, else stderr. Each line is made safe for a terminal.
#pragma once

#include <string_view>

#include "agent/base/environment.hpp"

namespace nodeward::node {

void open_log(const Environment& environment);
void log_notice(std::string_view message);
void log_error(std::string_view message);
void log_warning(std::string_view message);
// Rate-limited, for messages that a stranger or a lasting fault could cause without end.
void log_rarely(std::string_view message);

}  // namespace nodeward::node
