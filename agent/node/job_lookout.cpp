#include "agent/node/job_lookout.hpp"

#include <sys/stat.h>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::node {
namespace {

// To try more pids than this would cost more than to list /proc.
constexpr pid_t kMostPidsToTry = 1000;
// Most of root's processes are the node's own chores, which are soon over.
constexpr Duration kLongestChore = std::chrono::seconds{3};

// Empty for a thread, and for a pid that is not in use.
std::optional<uid_t> owner_of(pid_t pid) {
  struct stat status {};
  if (!collectors::cpu_nanoseconds_of(pid) || ::stat(formatted("/proc/{}", pid).c_str(), &status) != 0)
    return std::nullopt;
  return status.st_uid;
}

}  // namespace

// Each pid is tried at two looks, because a fork takes its pid a moment before the new process can be seen.
std::vector<pid_t> JobLookout::list_candidates() {
  const std::string_view text = loadavg_.read("", "/proc/loadavg").value_or("");
  const pid_t last = parse_integer<pid_t>(trim(text.substr(text.rfind(' ') + 1))).value_or(0);
  const pid_t before = std::exchange(last_pid_, last);
  const pid_t first = std::exchange(earlier_pid_, before != 0 ? before : last);
  std::vector<pid_t> pids;
  if (first == 0 || before < first || last < before || last - first > kMostPidsToTry) {
    for (const std::string& name : list_directory("/proc")) {
      if (const auto pid = parse_integer<pid_t>(name)) pids.push_back(*pid);
    }
  } else {
    for (pid_t pid = first + 1; pid <= last; ++pid) pids.push_back(pid);
    for (const auto& [pid, first_seen] : newcomers_) {
      if (pid <= first || pid > last) pids.push_back(pid);
    }
  }
  return pids;
}

bool JobLookout::sees_a_sign(const jobs::JobTable& table, TimePoint now) {
  const std::vector<pid_t> candidates = list_candidates();
  const auto earlier = std::exchange(newcomers_, {});
  bool has_users = false;
  bool has_lasting = false;
  for (const pid_t pid : candidates) {
    const std::optional<uid_t> owner = table.processes().contains(pid) ? std::nullopt : owner_of(pid);
    if (!owner) continue;
    const TimePoint first_seen = earlier.contains(pid) ? earlier.at(pid) : now;
    if (owner == 0 && now - first_seen < kLongestChore) {
      newcomers_[pid] = first_seen;
    } else if (read_link(formatted("/proc/{}/exe", pid))) {  // the kernel's workers have no program
      (owner == 0 ? has_lasting : has_users) = true;
    }
  }
  // At the first look, a new process may not have become the job yet.
  return std::exchange(wants_second_look_, has_users) || has_users || has_lasting;
}

}  // namespace nodeward::node
