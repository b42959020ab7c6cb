#include "agent/batch/runner/orphans.hpp"

#include <unistd.h>

#include <csignal>
#include <set>

#include "collectors/processes.hpp"

namespace nodeward::runner {

void kill_orphans(const OrphanSigns& signs) {
  const auto namesake = collectors::process_stat(std::to_string(signs.leader));
  const bool has_session =
      signs.leader > 0 && (!namesake || namesake->start_ticks == signs.leader_start_ticks);
  std::set<pid_t> found;
  const auto is_of_the_run = [&](const collectors::ProcessStat& process) {
    // The first process may not have started its session or changed its user yet.
    if (has_session && process.pid == signs.leader) return true;
    if (process.start_ticks < signs.leader_start_ticks || process.pid == ::getpid() ||
        (signs.owner && collectors::status_number(process.pid, "Uid") != signs.owner))
      return false;
    return (has_session && process.session == signs.leader) || found.contains(process.parent) ||
           collectors::environment_of(process.pid).get("LSB_DJOB_HOSTFILE") == signs.host_file;
  };
  // They are stopped first, so that none can fork or lose its parent while the others are being found.
  constexpr int kMaxRounds = 20;
  for (int round = 0; round < kMaxRounds; ++round) {
    const std::size_t before = found.size();
    for (const collectors::ProcessStat& process : collectors::visible_processes()) {
      if (found.contains(process.pid) || !is_of_the_run(process)) continue;
      found.insert(process.pid);
      ::kill(process.pid, SIGSTOP);
    }
    if (found.size() == before) break;
  }
  for (const pid_t pid : found) ::kill(pid, SIGKILL);
}

}  // namespace nodeward::runner
