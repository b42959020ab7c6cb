#include "elim/indices.hpp"

#include <algorithm>
#include <array>

#include "agent/base/options.hpp"
#include "agent/base/text.hpp"
#include "collectors/disk_load.hpp"
#include "collectors/health/rules.hpp"
#include "collectors/infiniband.hpp"
#include "collectors/network.hpp"
#include "collectors/nfs_load.hpp"
#include "collectors/numa_memory.hpp"
#include "collectors/pressure.hpp"
#include "collectors/scratch_space.hpp"

namespace nodeward::elim {
namespace {

using namespace collectors;

template <typename Source, auto Method, auto... Arguments>
Reading from(const Sources& sources) {
  return (sources.collectors.use<Source>().*Method)(Arguments...);
}

Reading count_faults(const Sources& sources) {
  if (sources.health == nullptr) return Reading::absent();
  const std::size_t count = sources.health->faults().size();
  return Reading::of(count == 0 && !sources.health->unknowns().empty()
                         ? std::nullopt
                         : std::optional{static_cast<double>(count)});
}

Reading list_failing(const Sources& sources) {
  if (sources.health == nullptr) return Reading::absent();
  const std::vector<health::Finding> faults = sources.health->faults();
  return Reading::of(failing_bits(faults.empty() ? sources.health->warnings() : faults));
}

Reading read_mark(const Sources& sources) { return Reading::of(sources.collectors.settings().mark.number()); }
Reading read_version(const Sources& /*sources*/) { return Reading::of(version_number(version())); }
Reading read_clock(const Sources& /*sources*/) { return Reading::of(clock_minute(std::time(nullptr))); }

template <auto Figure>
constexpr auto kDisks = from<DiskLoad, &DiskLoad::disks, Figure>;
template <auto Figure>
constexpr auto kSsds = from<DiskLoad, &DiskLoad::ssds, Figure>;

template <auto Figure>
constexpr auto kNfs = from<NfsLoad, &NfsLoad::of_all, Figure>;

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
    {"mempsi",      "% of the time a task waited for memory",  1, from<MemoryPressure, &MemoryPressure::stalled_percent>},
    {"nfsawait",    "ms an operation took, slowest NFS mount", 2, kNfs<&NfsFigures::await_ms>},
    {"nfsops",      "operations a second, all NFS mounts",     1, kNfs<&NfsFigures::operations_per_second>},
    {"nfsmbps",     "MB/s read and written, all NFS mounts",   2, kNfs<&NfsFigures::mb_per_second>},
    {"scratchfree", "MB free in the scratch directory",        0, from<ScratchSpace, &ScratchSpace::free_mb>, kDecreasing},
    {"netmbps",     "MB/s in and out, physical interfaces",    2, from<Network, &Network::mb_per_second>},
    {"ibmbps",      "MB/s in and out, InfiniBand ports",       2, from<Infiniband, &Infiniband::mb_per_second>},
    {"numafree",    "most MB free on one NUMA node",           0, from<NumaMemory, &NumaMemory::max_free_mb>, kDecreasing},
    {health::kFaultsIndex, "health checks that fail",          0, count_faults},
    {health::kFailingIndex, "which checks fail, as bits",      0, list_failing},
    {kSettingsIndex, "digest of nodeward.conf",                0, read_mark},
    {kVersionIndex, "release of the ELIM: 10203 is 1.2.3",     0, read_version},
    {kClockIndex,   "minute of the last report, up to 9999",   0, read_clock},
});
// clang-format on

}  // namespace

bool Index::is_state() const { return name != kClockIndex && contains(kHealthIndices, name); }

std::span<const Index> all_indices() { return kIndices; }

settings::Vocabulary vocabulary() {
  settings::Vocabulary known{.check_health_row = health::check_row};
  for (const Index& index : all_indices()) known.index_names.push_back(index.name);
  return known;
}

int failing_bits(const std::vector<health::Finding>& findings) {
  const std::vector<std::string_view> checks = words(health::kCheckBits);
  int bits = 0;
  for (const health::Finding& finding : findings) {
    if (const auto check = std::ranges::find(checks, finding.subject.check); check != checks.end())
      bits |= 1 << (check - checks.begin());
  }
  return bits;
}

std::vector<std::string> checks_in(int bits) {
  std::vector<std::string> found;
  for (const std::string_view check : words(health::kCheckBits)) {
    if (std::exchange(bits, bits / 2) % 2 == 1) found.emplace_back(check);
  }
  return found;
}

int version_number(std::string_view version) {
  int number = 0;
  for (int part = 0; part < 3; ++part)
    number = 100 * number + parse_integer<std::uint8_t>(take_until(version, '.')).value_or(0);
  return number;
}

int clock_minute(std::time_t now) { return static_cast<int>(now / 60 % kClockMinutes); }

const Index* find_index(std::string_view name) {
  const auto* const found = std::ranges::find(kIndices, name, &Index::name);
  return found == kIndices.end() ? nullptr : found;
}

}  // namespace nodeward::elim
