// Shepherds are forked from the fork server. So they cost no exec, hold none of the daemon's memory or keys,
// and start outside the service's cgroup. It is a small program of its own, because each shared library makes
// a fork slower. A nodewardd that was copied without it starts itself again under that name.
#pragma once

#include <sys/resource.h>

#include "agent/batch/runner/spool.hpp"

namespace nodeward::runner {

inline constexpr std::string_view kForkServerName = "nodeward-shepherd";

// The fork server's main function. It ends when the daemon does.
int run_fork_server(const std::string& spool_directory);

class ForkServer {
 public:
  // Jobs inherit `descriptor_limit`, not the daemon's raised one.
  static Result<ForkServer> start(const Spool& spool, rlim_t descriptor_limit);

  [[nodiscard]] pid_t pid() const { return pid_; }
  // Returns the writing end of the run's FIFO. EPIPE means that the fork server has died.
  [[nodiscard]] Result<Fd> spawn(const Spool& spool, const RunKey& key) const;

 private:
  pid_t pid_ = 0;
  Fd socket_;
};

// The code is ENXIO if the run has no shepherd, and ENOENT if it has no FIFO. Any other error proves nothing.
Result<Fd> reach_shepherd(const Spool& spool, const RunKey& key);

}  // namespace nodeward::runner
