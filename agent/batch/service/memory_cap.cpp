#include "agent/batch/service/memory_cap.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::service {

std::int64_t memory_cap_bytes() {
  std::int64_t cap = std::int64_t{::sysconf(_SC_PHYS_PAGES)} * ::sysconf(_SC_PAGESIZE);
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; ::getrlimit(resource, &limit) == 0 && std::cmp_less(limit.rlim_cur, cap))
      cap = static_cast<std::int64_t>(limit.rlim_cur);
  }
  const std::string groups = read_attribute("/proc/self/cgroup");
  for (std::string_view path : split(groups, '\n')) {
    take_until(path, ':');
    const std::string_view controllers = take_until(path, ':');
    if (!controllers.empty() && controllers != "memory") continue;
    for (; true; path = path.substr(0, path.rfind('/'))) {
      const std::string file = controllers.empty()
                                   ? formatted("/sys/fs/cgroup{}/memory.max", path)
                                   : formatted("/sys/fs/cgroup/memory{}/memory.limit_in_bytes", path);
      cap = std::min(cap, parse_integer<std::int64_t>(read_attribute(file)).value_or(cap));
      if (!path.starts_with('/')) break;
    }
  }
  return cap;
}

}  // namespace nodeward::service
