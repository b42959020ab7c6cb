#include "collectors/processes.hpp"

#include <ctime>

#include "agent/base/files.hpp"
#include "agent/base/id_set.hpp"
#include "agent/base/text.hpp"

namespace nodeward::collectors {

std::optional<ProcessStat> parse_process_stat(std::string_view text) {
  // The name may hold anything, parentheses and blanks too, so the fields start after the last ")".
  const std::size_t open = text.find(" (");
  const std::size_t close = text.rfind(')');
  if (open == std::string_view::npos || close == std::string_view::npos || close < open) return std::nullopt;
  const std::vector<std::string_view> fields = words(text.substr(close + 1));
  constexpr std::size_t kState = 0, kParent = 1, kGroup = 2, kSession = 3, kFlags = 6, kFirstTime = 11,
                        kLastTime = 14, kThreads = 17, kStart = 19, kMajorFaults = 9, kResident = 21,
                        kLastCpu = 36;
  constexpr std::uint64_t kKernelThreadFlag = 0x200000;
  if (fields.size() <= kStart) return std::nullopt;
  const auto number = [&](std::size_t at) {
    return at < fields.size() ? parse_integer<std::uint64_t>(fields[at]).value_or(0) : 0;
  };
  std::uint64_t cpu_ticks = 0;
  for (std::size_t at = kFirstTime; at <= kLastTime; ++at) cpu_ticks += number(at);
  return ProcessStat{.pid = parse_integer<pid_t>(text.substr(0, open)).value_or(0),
                     .parent = parse_integer<pid_t>(fields[kParent]).value_or(0),
                     .name = std::string{text.substr(open + 2, close - open - 2)},
                     .start_ticks = number(kStart),
                     // A process whose first thread has exited shows as a zombie while the others run on.
                     .has_ended = (fields[kState] == "Z" || fields[kState] == "X") &&
                                  parse_integer<int>(fields[kThreads]) <= 1,
                     .session = parse_integer<pid_t>(fields[kSession]).value_or(0),
                     .cpu_ticks = cpu_ticks,
                     .group = parse_integer<pid_t>(fields[kGroup]).value_or(0),
                     .is_kernel_thread = (number(kFlags) & kKernelThreadFlag) != 0,
                     .state = fields[kState].front(),
                     .threads = static_cast<int>(number(kThreads)),
                     .last_cpu = static_cast<int>(number(kLastCpu) % kMaxIds),
                     .major_faults = number(kMajorFaults) + number(kMajorFaults + 1),
                     .resident_pages = number(kResident)};
}

std::optional<ProcessStat> process_stat(std::string_view pid) {
  return parse_process_stat(read_attribute(formatted("/proc/{}/stat", pid)));
}

std::vector<ProcessStat> visible_processes() {
  std::vector<ProcessStat> processes;
  for (const std::string& name : list_directory("/proc")) {
    if (auto process = is_digits(name) ? process_stat(name) : std::nullopt)
      processes.push_back(std::move(*process));
  }
  return processes;
}

std::vector<ProcessStat> ancestors() {
  constexpr std::size_t kMaxGenerations = 64;
  std::vector<ProcessStat> line;
  for (auto process = process_stat("self"); process && line.size() < kMaxGenerations;) {
    process = process_stat(std::to_string(process->parent));
    if (process) line.push_back(*process);
  }
  return line;
}

std::optional<std::int64_t> cpu_nanoseconds_of(pid_t pid) {
  // The kernel's name for that clock. clock_getcpuclockid() would take a second call for each process.
  const clockid_t clock = ~pid * 8 + 2;
  timespec used{};
  if (::clock_gettime(clock, &used) != 0) return std::nullopt;
  return used.tv_sec * 1'000'000'000 + used.tv_nsec;
}

std::string_view field_of(std::string_view status, std::string_view key) {
  while (!status.empty()) {
    std::string_view line = take_until(status, '\n');
    if (take_until(line, ':') == key) return trim(line);
  }
  return "";
}

std::string status_field(std::string_view pid, std::string_view key, std::string_view file) {
  return std::string{field_of(read_file(formatted("/proc/{}/{}", pid, file)).value_or(""), key)};
}

std::optional<std::uint64_t> status_number(pid_t pid, std::string_view key, std::string_view file) {
  const std::string value = status_field(std::to_string(pid), key, file);
  std::string_view rest = value;
  return parse_integer<std::uint64_t>(take_word(rest));
}

Environment environment_of(pid_t pid, std::string_view root) {
  const std::string bytes = read_file(formatted("{}/proc/{}/environ", root, pid)).value_or("");
  const std::vector<std::string_view> entries = split(bytes, '\0');
  return Environment{{entries.begin(), entries.end()}};
}

std::vector<std::string> paths_in_use(pid_t pid, std::string_view root) {
  constexpr std::size_t kMaxFiles = 256;
  const std::string directory = formatted("{}/proc/{}/", root, pid);
  std::vector<std::string> links{"cwd"};
  for (const std::string& number : list_directory(directory + "fd")) {
    if (links.size() < kMaxFiles) links.push_back("fd/" + number);
  }
  std::vector<std::string> paths;
  for (const std::string& link : links) {
    if (std::string path = read_link(directory + link).value_or(""); path.starts_with('/'))
      paths.push_back(std::move(path));
  }
  return paths;
}

}  // namespace nodeward::collectors
