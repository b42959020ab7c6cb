#include "collectors/accounts/cgroup_limits.hpp"

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "collectors/collector.hpp"
#include "collectors/counter_list.hpp"

namespace nodeward::accounts {

std::vector<std::string> cgroup_folders(const std::string& root, pid_t process, std::string_view controller) {
  const std::string text = read_attribute(formatted("{}/proc/{}/cgroup", root, process));
  std::string top;
  std::string_view path;
  for (std::string_view line : split(text, '\n')) {
    take_until(line, ':');
    const std::string_view controllers = take_until(line, ':');
    const bool is_v1 = contains(split(controllers, ','), controller);
    if (!is_v1 && !(controllers.empty() && top.empty())) continue;
    top = formatted("{}/sys/fs/cgroup{}", root, is_v1 ? formatted("/{}", controller) : "");
    path = line;
  }
  std::vector<std::string> folders;
  for (; path.size() > 1 && path.starts_with('/'); path = path.substr(0, path.rfind('/')))
    folders.push_back(top + std::string{path});
  // In a container, the top is the container's own cgroup.
  if (!top.empty()) folders.push_back(top);
  return folders;
}

std::optional<CpuQuota> read_cpu_quota(const std::string& root, pid_t process) {
  std::optional<CpuQuota> tightest;
  for (const std::string& folder : cgroup_folders(root, process, "cpu")) {
    std::string both = read_attribute(folder + "/cpu.max");
    if (both.empty())
      both =
          read_attribute(folder + "/cpu.cfs_quota_us") + " " + read_attribute(folder + "/cpu.cfs_period_us");
    std::string_view rest = both;
    const double quota = parse_number(take_word(rest)).value_or(0);
    const double period = parse_number(take_word(rest)).value_or(0);
    if (quota > 0 && period > 0 && (!tightest || quota / period < tightest->cpus))
      tightest = {quota / period,
                  collectors::sum_of_counters(read_attribute(folder + "/cpu.stat"), {"nr_throttled"})};
  }
  return tightest;
}

std::optional<double> read_reached_memory_limit(const std::string& root, pid_t process) {
  constexpr double kNearlyFull = 0.85;
  for (const std::string& folder : cgroup_folders(root, process, "memory")) {
    for (const auto& [limit_file, use_file] : {std::pair{"/memory.high", "/memory.current"},
                                               {"/memory.max", "/memory.current"},
                                               {"/memory.limit_in_bytes", "/memory.usage_in_bytes"}}) {
      const std::optional<double> limit = parse_number(read_attribute(folder + limit_file));
      if (limit && parse_number(read_attribute(folder + use_file)) >= kNearlyFull * *limit)
        return *limit / collectors::kBytesPerMb;
    }
  }
  return std::nullopt;
}

}  // namespace nodeward::accounts
