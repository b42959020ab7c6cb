#include "elim/indices.hpp"

#include <algorithm>
#include <array>

#include "collectors/disk_load.hpp"
#include "collectors/infiniband.hpp"
#include "collectors/io_pressure.hpp"
#include "collectors/network.hpp"
#include "collectors/numa_memory.hpp"
#include "collectors/scratch_space.hpp"

namespace nodeward::elim {
namespace {

using namespace collectors;

template <typename Source, auto Method, auto... Arguments>
Reading from(CollectorSet& set) {
  return (set.use<Source>().*Method)(Arguments...);
}

template <auto Figure>
constexpr auto kDisks = from<DiskLoad, &DiskLoad::disks, Figure>;
template <auto Figure>
constexpr auto kSsds = from<DiskLoad, &DiskLoad::ssds, Figure>;

constexpr bool kIncreasing = true;
constexpr bool kDecreasing = false;
constexpr bool kByDefault = true;

// clang-format off
constexpr auto kIndices = std::to_array<Index>({
    {"diskut",      "busy % of the busiest disk",              1, kDisks<&DiskFigures::busy_percent>, kIncreasing, kByDefault},
    {"ssdut",       "busy % of the busiest SSD",               1, kSsds<&DiskFigures::busy_percent>,  kIncreasing, kByDefault},
    {"diskq",       "longest mean queue of a disk",            2, kDisks<&DiskFigures::queue_length>},
    {"ssdq",        "longest mean queue of an SSD",            2, kSsds<&DiskFigures::queue_length>},
    {"diskawait",   "ms a request took on the slowest disk",   2, kDisks<&DiskFigures::await_ms>},
    {"ssdawait",    "ms a request took on the slowest SSD",    2, kSsds<&DiskFigures::await_ms>},
    {"diskmbps",    "MB/s read and written, all disks",        2, kDisks<&DiskFigures::mb_per_second>},
    {"ssdmbps",     "MB/s read and written, all SSDs",         2, kSsds<&DiskFigures::mb_per_second>},
    {"iopsi",       "% of the time a task waited for I/O",     1, from<IoPressure, &IoPressure::stalled_percent>},
    {"scratchfree", "MB free in the scratch directory",        0, from<ScratchSpace, &ScratchSpace::free_mb>, kDecreasing},
    {"netmbps",     "MB/s in and out, physical interfaces",    2, from<Network, &Network::mb_per_second>},
    {"ibmbps",      "MB/s in and out, InfiniBand ports",       2, from<Infiniband, &Infiniband::mb_per_second>},
    {"numafree",    "most MB free on one NUMA node",           0, from<NumaMemory, &NumaMemory::max_free_mb>, kDecreasing},
});
// clang-format on

}  // namespace

std::span<const Index> all_indices() { return kIndices; }

std::vector<std::string_view> index_names() {
  std::vector<std::string_view> names;
  for (const Index& index : all_indices()) names.push_back(index.name);
  return names;
}

const Index* find_index(std::string_view name) {
  const auto* const found = std::ranges::find(kIndices, name, &Index::name);
  return found == kIndices.end() ? nullptr : found;
}

}  // namespace nodeward::elim
