// What /proc says about processes. `pid` is a name in /proc: a number, or "self".
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/base/environment.hpp"

namespace nodeward::collectors {

struct ProcessStat {
  pid_t pid = 0;
  pid_t parent = 0;
  std::string name;
  std::uint64_t start_ticks = 0;  // since boot; with the pid, it names one process for good
  bool has_ended = false;         // a zombie
  pid_t session = 0;
  std::uint64_t cpu_ticks = 0;  // with those of the children that it has waited for
  pid_t group = 0;
  bool is_kernel_thread = false;
  char state = '?';  // of its first thread
  int threads = 1;
  int last_cpu = 0;
  std::uint64_t major_faults = 0;  // with those of the children that it has waited for
  std::uint64_t resident_pages = 0;
};

std::optional<ProcessStat> parse_process_stat(std::string_view text);
std::optional<ProcessStat> process_stat(std::string_view pid);
std::vector<ProcessStat> visible_processes();

// The caller's parent, its parent, and so on, as far as can be seen.
std::vector<ProcessStat> ancestors();

// Much cheaper than any file. 0 is the caller. Empty for a thread, and for a pid that is not in use.
std::optional<std::int64_t> cpu_nanoseconds_of(pid_t pid);

// The value of one line in a text such as /proc/PID/status. Empty if there is none.
std::string_view field_of(std::string_view status, std::string_view key);

// One line's value from /proc/PID/status, or a file like it. Empty if unknown.
std::string status_field(std::string_view pid, std::string_view key, std::string_view file = "status");

// The number with which that value begins.
std::optional<std::uint64_t> status_number(pid_t pid, std::string_view key, std::string_view file = "status");

// As the process was started. Empty for another user's. It hangs while the process is stuck with its memory
// locked.
Environment environment_of(pid_t pid, std::string_view root = "");

// The paths of a process's open files, and of its working directory. It touches no file system that could
// hang.
std::vector<std::string> paths_in_use(pid_t pid, std::string_view root = "");

}  // namespace nodeward::collectors
