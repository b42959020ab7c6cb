#include "agent/cli/live_snapshot.hpp"

namespace nodeward::cli {

Result<placement::Snapshot> live_snapshot(const Arguments& /*arguments*/,
                                          const Environment& /*environment*/) {
  return fail("there is no cluster to ask; give --snapshot FILE");
}

}  // namespace nodeward::cli
