// A LIM starts its ELIM with stderr closed and most signals blocked. These functions undo that.
#pragma once

namespace nodeward::elim {

// Call before opening any file, which would otherwise become descriptor 2.
void occupy_standard_descriptors();

// From here on SIGTERM, SIGINT and SIGHUP interrupt any wait and make stop_requested() true.
void take_over_signals();
bool stop_requested();

}  // namespace nodeward::elim
