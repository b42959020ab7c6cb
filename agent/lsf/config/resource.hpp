// What can be said of a host: LSF's built-in resources, and those that a site declares in lsf.shared.
#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "agent/base/result.hpp"
#include "agent/lsf/syntax/resource_rows.hpp"

namespace nodeward::config {

struct Resource {
  using Type = syntax::ResourceType;
  enum class Count { sockets, cores_per_socket, threads_per_core };

  std::string name;
  Type type = Type::numeric;
  bool is_dynamic = false;  // measured again and again: a load index
  bool increasing = true;   // a larger value is a busier host
  bool is_size = false;     // kept in MB; a bare number in a requirement is in LSF_UNIT_FOR_LIMITS
  bool is_built_in = false;
  bool is_shared = false;  // one value for several hosts, such as a count of licences
  std::optional<std::chrono::seconds> interval;
  std::string description;
  std::optional<Count> counts;  // read off the host's topology
  bool counts_gpus = false;     // those that the host's agent has found
};

// Positions in built_in_resources(), with which every table of resources begins.
// clang-format off
enum BuiltIn : std::size_t {
  kR15s, kR1m, kR15m, kUt, kPg, kIo, kLs, kIt, kTmp, kSwp, kMem,  // the load indices
  kNcpus, kNdisks, kMaxmem, kMaxswp, kMaxtmp, kCpuf, kRexpri, kSlots, kMaxslots,
  kServer, kType, kModel, kStatus, kHname,
  kBuiltInCount
};
// clang-format on

std::vector<Resource> built_in_resources();
// Appends nprocs, ncores, nthreads, ngpus and ngpus_physical, except any that the site has declared itself.
// They come last, because the positions above are part of the protocol.
void add_topology_resources(std::vector<Resource>& resources);
// Built into IBM's LSF, so that sites use them without declaring them.
bool is_gpu_resource(std::string_view name);
// By name or alias, such as swap.
std::optional<std::size_t> find_resource(std::span<const Resource> resources, std::string_view name);
// For a name that find_resource() does not find.
Error unknown_resource(std::string_view name, std::span<const Resource> resources);

}  // namespace nodeward::config
