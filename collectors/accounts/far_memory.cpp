#include "collectors/accounts/far_memory.hpp"

#include <unistd.h>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "collectors/accounts/cgroup_limits.hpp"
#include "collectors/prober.hpp"

namespace nodeward::accounts {
namespace {

// Less than this fits in the caches, or is only a shell's.
constexpr double kLeastMb = 32;
// numa_maps walks the pages, with the process's memory locked, at about 20 ms for each GiB.
constexpr double kMostMbToWalk = 8192;

double resident_mb(const jobs::Process& process) {
  return static_cast<double>(process.stat.resident_pages) * ::getpagesize() / kMiB;
}

}  // namespace

PagesByNode parse_private_pages(std::string_view text) {
  PagesByNode pages;
  for (const std::string_view line : split(text, '\n')) {
    const auto has = [&](std::string_view piece) { return line.find(piece) != std::string_view::npos; };
    const bool is_private =
        line.starts_with("anon ") || line.starts_with("hierarchical_anon=") || has(" anon=");
    for (std::string_view word : words(is_private && !has(" interleave") ? line : "")) {
      const std::string_view name = take_until(word, '=');
      if (is_numbered(name, "N"))
        pages[parse_integer<int>(name.substr(1)).value_or(0)] += parse_number(word).value_or(0);
    }
  }
  return pages;
}

FarMemory::FarMemory(std::string root) : root_(std::move(root)) {
  const std::string top = root_ + "/sys/devices/system/node";
  for (const int node : IdSet::parse(read_attribute(top + "/has_cpu")).value_or({}).ids())
    cpus_of_nodes_[node] =
        IdSet::parse(read_attribute(formatted("{}/node{}/cpulist", top, node))).value_or({});
}

// In the probe's child.
std::string FarMemory::read_pages(const jobs::Process& largest) const {
  if (resident_mb(largest) <= kMostMbToWalk)
    return read_file(formatted("{}/proc/{}/numa_maps", root_, largest.stat.pid)).value_or("");
  const std::vector<std::string> folders = cgroup_folders(root_, largest.stat.pid, "memory");
  const bool is_the_jobs = !folders.empty() && !jobs::job_in_cgroups(folders.front()).id.empty();
  return is_the_jobs ? read_attribute(folders.front() + "/memory.numa_stat") : "";
}

std::optional<double> FarMemory::measure(std::span<const jobs::Process* const> processes,
                                         const IdSet& cpus_in_use) const {
  const jobs::Process& largest = **std::ranges::max_element(
      processes, {}, [](const jobs::Process* each) { return each->stat.resident_pages; });
  if (resident_mb(largest) < kLeastMb) return 0;
  const auto far_percent = [&] {
    double all = 0;
    double far = 0;
    for (const auto& [node, pages] : parse_private_pages(read_pages(largest))) {
      all += pages;
      if (cpus_of_nodes_.contains(node) && !cpus_of_nodes_.at(node).overlaps(cpus_in_use)) far += pages;
    }
    return all > 0 ? formatted("{}", 100 * far / all) : "";
  };
  const auto outcomes = collectors::probe_once(
      {{formatted("{}/proc/{}/numa_maps", root_, largest.stat.pid), far_percent}}, jobs::kSlowRead);
  return parse_number(outcomes.front().answer.value_or(""));
}

}  // namespace nodeward::accounts
