#include "agent/batch/runner/cgroup.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::runner {

Result<> write_control_file(const std::string& path, std::string_view value) {
  const Fd file{::open(path.c_str(), O_WRONLY | O_CLOEXEC)};
  if (file && write_all(file.get(), value)) return Ok{};
  return fail_errno("cannot write {} to {}", quote(value), path);
}

Result<> make_cgroup(const std::string& path, const planner::Plan& tasks,
                     std::optional<std::uint64_t> memory_limit_kb) {
  if (::mkdir(path.c_str(), 0755) != 0 && errno != EEXIST)
    return fail_errno("cannot make the cgroup {}", path);
  const planner::TaskPlan all = union_of(tasks);
  if (!tasks.empty()) NW_TRY(write_control_file(path + "/cpuset.cpus", all.cpus.ranges()));
  if (all.policy == resreq::MemoryPolicy::localonly)
    NW_TRY(write_control_file(path + "/cpuset.mems", all.nodes.ranges()));
  if (!memory_limit_kb) return Ok{};
  NW_TRY(write_control_file(path + "/memory.max", std::to_string(*memory_limit_kb * 1024)));
  NW_TRY(write_control_file(path + "/memory.oom.group", "1"));
  // Absent where the kernel does not account for swap.
  return exists(path + "/memory.swap.max") ? write_control_file(path + "/memory.swap.max", "0") : Ok{};
}

bool has_met_memory_limit(const std::string& path) {
  const std::string events = read_attribute(path + "/memory.events");
  const std::vector<std::string_view> lines = split(events, '\n');
  return !lines.empty() && !contains(lines, "oom 0") && !contains(lines, "oom_kill 0");
}

void kill_cgroup(const std::string& path) {
  if (write_control_file(path + "/cgroup.kill", "1")) return;  // since Linux 5.14
  const std::string members = read_file(path + "/cgroup.procs").value_or("");
  for (const std::string_view word : words(members)) {
    if (const pid_t pid = parse_integer<pid_t>(word).value_or(0); pid > 0) ::kill(pid, SIGKILL);
  }
}

}  // namespace nodeward::runner
