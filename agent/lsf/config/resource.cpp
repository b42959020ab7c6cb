#include "agent/lsf/config/resource.hpp"

#include <algorithm>
#include <array>

#include "agent/base/text.hpp"
#include "agent/lsf/resreq/scanner.hpp"

namespace nodeward::config {

std::vector<Resource> built_in_resources() {
  using enum Resource::Type;
  enum Trait { kNone = 0, kLoad = 1, kFalls = 2, kSize = 4 };
  struct Row {
    const char* name;
    Resource::Type type;
    int traits;
    const char* description;
  };
  // clang-format off
  constexpr std::array<Row, kBuiltInCount> kRows{{
      {"r15s",     numeric, kLoad,                  "Runnable processes, mean of 15 seconds"},
      {"r1m",      numeric, kLoad,                  "Runnable processes, mean of a minute (alias: cpu)"},
      {"r15m",     numeric, kLoad,                  "Runnable processes, mean of 15 minutes"},
      {"ut",       numeric, kLoad,                  "Share of CPU time in use (0.0 to 1.0)"},
      {"pg",       numeric, kLoad,                  "Pages swapped in and out a second"},
      {"io",       numeric, kLoad,                  "Traffic of the local disks (KB a second)"},
      {"ls",       numeric, kLoad,                  "Users logged in (alias: login)"},
      {"it",       numeric, kLoad | kFalls,         "Minutes since a terminal was used (alias: idle)"},
      {"tmp",      numeric, kLoad | kFalls | kSize, "Free space in /tmp (MB)"},
      {"swp",      numeric, kLoad | kFalls | kSize, "Free swap space (MB) (alias: swap)"},
      {"mem",      numeric, kLoad | kFalls | kSize, "Available memory (MB)"},
      {"ncpus",    numeric, kFalls,                 "CPUs"},
      {"ndisks",   numeric, kFalls,                 "Local disks"},
      {"maxmem",   numeric, kFalls | kSize,         "All memory (MB)"},
      {"maxswp",   numeric, kFalls | kSize,         "All swap space (MB)"},
      {"maxtmp",   numeric, kFalls | kSize,         "Size of /tmp (MB)"},
      {"cpuf",     numeric, kFalls,                 "Speed factor of the host's model"},
      {"rexpri",   numeric, kNone,                  "Nice value of remote tasks"},
      {"slots",    numeric, kFalls,                 "Free job slots"},
      {"maxslots", numeric, kFalls,                 "All job slots"},
      {"server",   boolean, kNone,                  "The host can run jobs"},
      {"type",     string,  kNone,                  "Host type"},
      {"model",    string,  kNone,                  "Host model"},
      {"status",   string,  kNone,                  "Host status"},
      {"hname",    string,  kNone,                  "Host name"},
  }};
  // clang-format on
  std::vector<Resource> resources;
  resources.reserve(kRows.size());
  for (const Row& row : kRows) {
    resources.push_back({.name = row.name,
                         .type = row.type,
                         .is_dynamic = (row.traits & kLoad) != 0,
                         .increasing = (row.traits & kFalls) == 0,
                         .is_size = (row.traits & kSize) != 0,
                         .is_built_in = true,
                         .description = row.description});
  }
  return resources;
}

void add_topology_resources(std::vector<Resource>& resources) {
  const auto add = [&](const char* name, std::optional<Resource::Count> counts, const char* description) {
    if (find_resource(resources, name)) return;
    resources.push_back({.name = name,
                         .increasing = false,
                         .is_built_in = true,
                         .description = description,
                         .counts = counts,
                         .counts_gpus = !counts});
  };
  add("nprocs", Resource::Count::sockets, "Processor sockets");
  add("ncores", Resource::Count::cores_per_socket, "Cores in a socket");
  add("nthreads", Resource::Count::threads_per_core, "Threads in a core");
  add("ngpus", std::nullopt, "GPUs");
  add("ngpus_physical", std::nullopt, "GPUs that no job holds");
}

bool is_gpu_resource(std::string_view name) {
  return name.starts_with("ngpus") || name.starts_with("gpu_") || name == "gmem";
}

std::optional<std::size_t> find_resource(std::span<const Resource> resources, std::string_view name) {
  const auto found = std::ranges::find(resources, resreq::formal_name(name), &Resource::name);
  if (found == resources.end()) return std::nullopt;
  return static_cast<std::size_t>(found - resources.begin());
}

Error unknown_resource(std::string_view name, std::span<const Resource> resources) {
  std::vector<std::string_view> known;
  for (const Resource& resource : resources) known.push_back(resource.name);
  // The whole list would be too long to help.
  const std::string hint = suggest(name, known);
  return fail("no resource is called {}{}", quote(name),
              hint.ends_with('?') ? hint : "; resources are declared in lsf.shared");
}

}  // namespace nodeward::config
