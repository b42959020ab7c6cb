#include "agent/cores/topology/loading.hpp"

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <tuple>

#include "agent/base/files.hpp"
#include "agent/base/handle.hpp"
#include "agent/base/text.hpp"
#include "agent/cores/bind/drivers.hpp"
#include "agent/cores/topology/device_discovery.hpp"
#include "agent/cores/topology/hwloc_objects.hpp"
#include "agent/lsf/syntax/encoding.hpp"

namespace nodeward::topology {
namespace {

using planner::Machine;

constexpr std::size_t kLargestXmlBytes = 64 * kMiB;

struct MemoryObject {
  int id;
  IdSet cpus;
  std::uint64_t mb;
  bool is_dram;
  bool has_memory;
  bool is_named_fast;
  bool is_of_gpu;
  std::uint64_t bandwidth;
};

class Converter {
 public:
  explicit Converter(hwloc_topology_t topology) : topology_(topology) {}

  Result<Machine> run() && {
    for (const hwloc_obj_type_t type : {HWLOC_OBJ_PU, HWLOC_OBJ_NUMANODE}) {
      const auto is_too_high = [](hwloc_obj_t object) { return object->os_index >= kMaxIds; };
      if (std::ranges::any_of(objects(type), is_too_high))
        return fail("a CPU or node is numbered {} or higher", kMaxIds);
    }
    read_nodes();
    read_distances();
    for (hwloc_obj_t thread : objects(HWLOC_OBJ_PU)) add_cpu(thread);
    if (machine_.cpus.empty()) return fail("the topology has no CPU");
    for (std::size_t domain = 0; domain < machine_.domains.size(); ++domain) order_remote_nodes(domain);
    return std::move(machine_);
  }

 private:
  [[nodiscard]] std::vector<hwloc_obj_t> objects(hwloc_obj_type_t type) const {
    return objects_of(topology_, type);
  }

  static hwloc_obj_t above(hwloc_obj_t object, hwloc_obj_type_t type) {
    while (object != nullptr && object->type != type) object = object->parent;
    return object;
  }

  void read_nodes() {
    for (hwloc_obj_t object : objects(HWLOC_OBJ_NUMANODE)) {
      const std::uint64_t bytes = object->attr->numanode.local_memory;
      const std::string_view type = object->subtype != nullptr ? object->subtype : "DRAM";
      nodes_.push_back({static_cast<int>(object->os_index), ids_in(object->cpuset), bytes / kMiB,
                        type == "DRAM", bytes > 0, type == "HBM" || type == "MCDRAM", type == "GPUMemory",
                        bandwidth_of(topology_, object)});
    }
    // Where no node states a size, the sizes are missing and not the memory.
    const bool sizes_missing = std::ranges::none_of(nodes_, &MemoryObject::has_memory);
    for (MemoryObject& node : nodes_) {
      node.has_memory |= sizes_missing;
      if (node.has_memory) machine_.nodes.push_back({node.id, node.mb});
    }
    // A CPU's own node is then the first that covers it. Linux numbers DRAM before other memory.
    std::ranges::sort(nodes_, {}, [](const MemoryObject& node) {
      return std::tuple{node.cpus.ids().size(), !node.is_dram, node.id};
    });
  }

  void read_distances() {
    unsigned count = 1;
    hwloc_distances_s* matrix = nullptr;
    const int status = ::hwloc_distances_get_by_depth(topology_, HWLOC_TYPE_DEPTH_NUMANODE, &count, &matrix,
                                                      HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0);
    if (status != 0 || count == 0) return;
    for (unsigned i = 0; i < matrix->nbobjs * matrix->nbobjs; ++i) {
      const auto id = [&](unsigned position) { return static_cast<int>(matrix->objs[position]->os_index); };
      distances_[{id(i / matrix->nbobjs), id(i % matrix->nbobjs)}] = matrix->values[i];
    }
    ::hwloc_distances_release(topology_, matrix);
  }

  // Numbers the distinct keys from 0, in the order met.
  static std::size_t position_of(std::map<const void*, std::size_t>& positions, const void* key) {
    return positions.emplace(key, positions.size()).first->second;
  }

  // For a CPU whose node is not shown, because it has no memory or is not allowed. hwloc may still name that
  // node in the CPU's complete_nodeset. Where it does not, a die is the best guess, and then a socket.
  const void* hidden_domain_of(hwloc_obj_t thread) {
    const std::vector<int> nodes = ids_in(thread->complete_nodeset).ids();
    const hwloc_obj* die = nodes.size() == 1 ? nullptr : above(thread, HWLOC_OBJ_DIE);
    return &*hidden_domains_.emplace(nodes, die != nullptr ? die : above(thread, HWLOC_OBJ_PACKAGE)).first;
  }

  void add_cpu(hwloc_obj_t thread) {
    const auto id = static_cast<int>(thread->os_index);
    hwloc_obj_t package = above(thread, HWLOC_OBJ_PACKAGE);
    hwloc_obj_t core = above(thread, HWLOC_OBJ_CORE);
    hwloc_obj_t cache = above(thread, HWLOC_OBJ_L3CACHE);
    const auto node =
        std::ranges::find_if(nodes_, [&](const MemoryObject& each) { return each.cpus.has(id); });
    const void* domain = node != nodes_.end() ? static_cast<const void*>(&*node) : hidden_domain_of(thread);
    const planner::Cpu& cpu = machine_.cpus.emplace_back(
        planner::Cpu{.id = id,
                     .core = position_of(cores_, core != nullptr ? core : thread),
                     .l3 = position_of(caches_, cache != nullptr ? cache : package),
                     .socket = position_of(sockets_, package),
                     .numa = position_of(domains_, domain)});
    if (cpu.socket == machine_.socket_ids.size()) {
      const bool is_numbered = package != nullptr && package->os_index != HWLOC_UNKNOWN_INDEX;
      machine_.socket_ids.push_back(static_cast<int>(is_numbered ? package->os_index : cpu.socket));
    }
    if (cpu.numa < machine_.domains.size()) return;
    planner::NumaDomain& added = machine_.domains.emplace_back();
    if (node == nodes_.end()) return;
    added.id = node->id;
    for (const MemoryObject& each : nodes_) {
      if (!each.has_memory || each.cpus != node->cpus) continue;
      added.local.push_back(each.id);
      // hwloc's name for the kind of memory is only a guess, and often missing.
      if (each.is_named_fast || (node->bandwidth > 0 && each.bandwidth > node->bandwidth && !each.is_of_gpu))
        added.fast.push_back(each.id);
    }
  }

  void order_remote_nodes(std::size_t position) {
    planner::NumaDomain& domain = machine_.domains[position];
    const std::size_t socket = std::ranges::find(machine_.cpus, position, &planner::Cpu::numa)->socket;
    IdSet socket_cpus;
    for (const planner::Cpu& cpu : machine_.cpus) {
      if (cpu.socket == socket) socket_cpus.add(cpu.id);
    }
    // Without distances, a node on the same socket is the best guess.
    std::vector<std::tuple<bool, std::uint64_t, bool, bool, int>> ranked;
    for (const MemoryObject& node : nodes_) {
      if (!node.has_memory || contains(domain.local, node.id)) continue;
      const auto distance = distances_.find({domain.id, node.id});
      ranked.emplace_back(!node.is_dram, distance != distances_.end() ? distance->second : UINT64_MAX,
                          !node.cpus.overlaps(socket_cpus), node.cpus.empty(), node.id);
    }
    std::ranges::sort(ranked);
    for (const auto& entry : ranked) domain.nearest.push_back(std::get<int>(entry));
  }

  hwloc_topology_t topology_;
  std::vector<MemoryObject> nodes_;
  std::map<std::pair<int, int>, std::uint64_t> distances_;
  std::map<const void*, std::size_t> cores_, caches_, sockets_, domains_;
  std::set<std::pair<std::vector<int>, const void*>> hidden_domains_;
  Machine machine_;
};

// `configure` chooses what to load, and returns hwloc's status. `finish` may add to the machine.
Result<Machine> load(const auto& configure, std::string_view failure,
                     const std::function<Result<>(hwloc_topology_t, Machine&)>& finish = {}) {
  hwloc_topology_t handle = nullptr;
  if (::hwloc_topology_init(&handle) != 0) return fail_errno("cannot start hwloc");
  const Handle<hwloc_topology, ::hwloc_topology_destroy> topology{handle};
  for (const hwloc_obj_type_t type : {HWLOC_OBJ_BRIDGE, HWLOC_OBJ_PCI_DEVICE, HWLOC_OBJ_OS_DEVICE})
    ::hwloc_topology_set_type_filter(
        handle, type,
        type == HWLOC_OBJ_OS_DEVICE ? HWLOC_TYPE_FILTER_KEEP_IMPORTANT : HWLOC_TYPE_FILTER_KEEP_ALL);
  if (configure(handle) != 0 || ::hwloc_topology_load(handle) != 0) return fail("{}", failure);
  Machine machine = NW_TRY((Converter{handle}.run()));
  machine.devices = devices_in(handle, machine.cpu_ids());
  if (finish) NW_TRY(finish(handle, machine));
  return machine;
}

std::string why_unreadable(std::string_view xml) {
  constexpr std::string_view kVersionTag = "<topology version=\"";
  const std::size_t tag = xml.find(kVersionTag);
  xml = tag == std::string_view::npos ? "" : xml.substr(tag + kVersionTag.size());
  const auto major = parse_integer<int>(take_until(xml, '.'));
  if (major <= 2) return "not a topology that this hwloc can read; write one with `lstopo FILE.xml`";
  return formatted(
      "this is the XML of hwloc {0}, which hwloc 2 cannot read. Convert it with hwloc {0}: `lstopo -i "
      "FILE.xml "
      "--export-xml-flags v2 CONVERTED.xml`",
      major.value_or(0));
}

// hwloc would spend hours building "core:100000 pu:100000".
bool describes_too_many_cpus(std::string_view synthetic) {
  double product = 1;
  for (std::string_view level : words(synthetic)) {
    level = level.substr(0, level.find_first_of("(["));
    const std::string count{level.substr(level.find(':') + 1)};
    product *= static_cast<double>(std::max(std::strtoul(count.c_str(), nullptr, 0), 1UL));
  }
  return product > kMaxIds;
}

}  // namespace

Result<Machine> discover(const std::string& export_to) {
  // HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED under the name that hwloc 2.0 knows too.
  constexpr unsigned long kWholeSystem = HWLOC_TOPOLOGY_FLAG_WHOLE_SYSTEM;
  const auto finish = [&](hwloc_topology_t topology, Machine& machine) -> Result<> {
    bind::ask_drivers(machine, {.gpus = true, .nics = true});
    if (export_to.empty()) return Ok{};
    note_in_topology(topology, machine.devices.value_or(planner::Devices{}));
    if (::hwloc_topology_export_xml(topology, export_to.c_str(), 0) != 0)
      return fail_errno("cannot write {}", printable(export_to));
    return Ok{};
  };
  return load([](hwloc_topology_t topology) { return ::hwloc_topology_set_flags(topology, kWholeSystem); },
              "hwloc cannot discover this machine", finish);
}

Result<Machine> load_machine(const std::string& source) {
  if (exists(source) || contains(source, '/') || source.ends_with(".xml")) {
    // hwloc's own parser takes neither a byte order mark nor CRLF.
    const std::string bytes = NW_TRY(read_file(source, kLargestXmlBytes));
    const std::string xml = NW_TRY(syntax::normalise_text(bytes).within(printable(source)));
    return load(
        [&](hwloc_topology_t topology) {
          return ::hwloc_topology_set_xmlbuffer(topology, xml.c_str(), static_cast<int>(xml.size() + 1));
        },
        formatted("{}: {}", printable(source), why_unreadable(xml)));
  }
  if (describes_too_many_cpus(source)) return fail("{} has more than {} CPUs", quote(source), kMaxIds);
  return load(
      [&](hwloc_topology_t topology) { return ::hwloc_topology_set_synthetic(topology, source.c_str()); },
      syntax::with_lookalike(
          quote(source) + " is neither a file nor a synthetic topology such as \"pack:2 [numa] core:8 pu:2\"",
          source));
}

}  // namespace nodeward::topology
