#include "collectors/jobs/attribution.hpp"

#include <algorithm>
#include <utility>

namespace nodeward::jobs {
namespace {

using namespace std::chrono_literals;

constexpr double kSectorBytes = 512;
// What has waited longer has lost an event, or lies on a device above the disks.
constexpr Duration kLongestWait = 30s;
constexpr Duration kLongestWaitAboveDisks = 1s;
constexpr Duration kLongestSync = 1s;
constexpr std::uint32_t kLoopMajor = 7;

// Merges those that overlap, and cuts them to `period`.
std::vector<Period> in_order(std::vector<Period> losses, const Period& period) {
  std::ranges::sort(losses, {}, &Period::from);
  std::vector<Period> merged;
  for (Period loss : losses) {
    loss = {std::clamp(loss.from, period.from, period.to), std::clamp(loss.to, period.from, period.to)};
    if (merged.empty() || loss.from > merged.back().to) merged.push_back(loss);
    merged.back().to = std::max(merged.back().to, loss.to);
  }
  return merged;
}

}  // namespace

void Use::add(const Use& other, double factor) {
  seconds += factor * other.seconds;
  requests += factor * other.requests;
  bytes += factor * other.bytes;
  written_bytes += factor * other.written_bytes;
}

DeviceUse Attribution::add(Trace trace, const std::map<DeviceNumber, DeviceNumber>& disks,
                           const KindOf& kind_of) {
  const Period period = trace.period;
  const auto forget = [&] {
    queued_.clear();
    issued_.clear();
  };
  if (period.from != std::exchange(known_until_, period.to)) forget();
  const std::vector<Period> losses = in_order(std::move(trace.losses), period);
  DeviceUse use{.traced = period.to - period.from};
  for (const Period& loss : losses) use.traced -= loss.to - loss.from;

  std::ranges::sort(trace.events, {}, [](const BlockEvent& event) {
    return std::pair{event.time, event.kind};
  });
  std::map<DeviceNumber, std::vector<Span>> spans;
  auto loss = losses.begin();
  for (BlockEvent& event : trace.events) {
    for (; loss != losses.end() && loss->to < event.time; ++loss) forget();
    if (loss != losses.end() && event.time >= loss->from) continue;
    if (event.sectors == 0) event.sector = 0;  // a flush
    const auto disk = disks.find(event.device);
    if (event.kind == BlockEvent::Kind::sync) {
      last_syncs_[event.device] = event;
    } else if (event.kind <= BlockEvent::Kind::queue) {
      note_bio(event, kind_of(event.pid));
    } else if (event.kind == BlockEvent::Kind::issue) {
      if (disk != disks.end() || event.device.major == kLoopMajor) issue(event);
    } else if (const auto request = complete(event); request && disk != disks.end()) {
      const double bytes = kSectorBytes * request->sectors;
      use.by_disk[disk->second][request->owner].add({0, 1, bytes, event.is_write ? bytes : 0});
      spans[disk->second].push_back(
          {{std::max(request->since, period.from), std::max(event.time, period.from)}, request->owner});
    }
  }
  if (loss != losses.end()) forget();
  for (const auto& [disk, its] : spans) divide_time(its, use.by_disk[disk]);
  for (Table* table : {&queued_, &issued_}) {
    std::erase_if(*table, [&](const auto& each) {
      return period.to - each.second.since >
             (disks.contains(each.first.first) ? kLongestWait : kLongestWaitAboveDisks);
    });
  }
  return use;
}

// Of the bios that begin at `place`, the oldest of that size or else the oldest. Failing that, one that
// covers it.
Attribution::Table::iterator Attribution::find_bio(const Place& place, std::uint32_t sectors) {
  constexpr int kMaxLooked = 16;
  const auto first = queued_.lower_bound(place);
  auto at = first;
  for (int looked = 0; looked < kMaxLooked && at != queued_.end() && at->first == place; ++looked, ++at) {
    if (at->second.sectors == sectors) return at;
  }
  if (at != first) return first;
  if (at == queued_.begin()) return queued_.end();
  --at;
  return at->first.first == place.first && at->first.second + at->second.sectors > place.second
             ? at
             : queued_.end();
}

// The process for which a kernel thread is working: one that waits for the journal, or for a loop device.
std::optional<Owner> Attribution::find_cause(const BlockEvent& event, TaskKind task) const {
  if (task == TaskKind::process) return std::nullopt;
  if (task == TaskKind::journal || (event.is_metadata && event.is_write)) {
    for (const DeviceNumber device : {event.old_device, event.device}) {
      const auto sync = last_syncs_.find(device);
      if (sync != last_syncs_.end() && event.time - sync->second.time < kLongestSync)
        return Owner{sync->second.pid};
    }
    return std::nullopt;
  }
  const Pending* oldest = nullptr;
  for (auto at = issued_.lower_bound({{kLoopMajor, 0}, 0});
       at != issued_.end() && at->first.first.major == kLoopMajor; ++at) {
    const Pending& request = at->second;
    if (request.is_write == event.is_write && request.owner.pid > 0 &&
        (oldest == nullptr || request.since < oldest->since))
      oldest = &request;
  }
  return oldest == nullptr || event.device.major == kLoopMajor ? std::nullopt : std::optional{oldest->owner};
}

void Attribution::note_bio(const BlockEvent& event, TaskKind task) {
  const Place place{event.device, event.sector};
  const bool is_remap = event.kind == BlockEvent::Kind::remap;
  if (const auto after = queued_.upper_bound(place); !is_remap && after != queued_.begin()) {
    auto& [its_place, latest] = *std::prev(after);
    if (its_place == place && latest.sectors == event.sectors && std::exchange(latest.awaits_queue, false))
      return;
  }
  Owner owner = find_cause(event, task)
                    .value_or(Owner{event.pid,
                                    task == TaskKind::kernel_thread && event.is_write && !event.is_metadata});
  if (is_remap) {
    // A bio for a partition is first remapped under the disk's number, and with the partition's sector.
    const auto first_step = find_bio({event.device, event.old_sector}, event.sectors);
    const bool is_second_step = first_step != queued_.end() && first_step->second.awaits_queue &&
                                first_step->first.second == event.old_sector;
    const auto above =
        is_second_step ? first_step : find_bio({event.old_device, event.old_sector}, event.sectors);
    if (task != TaskKind::process && above != queued_.end()) owner = above->second.owner;
    if (is_second_step) queued_.erase(first_step);
  }
  if (event.wants_flush) last_flushers_[event.device] = owner;
  queued_.emplace(place, Pending{event.sectors, owner, event.time, is_remap});
}

// A request may be a part of one bio, or several that were merged. It goes to the owner of the first.
void Attribution::issue(const BlockEvent& event) {
  const Place place{event.device, event.sector};
  const std::uint64_t end = event.sector + event.sectors;
  std::optional<Owner> owner;
  for (std::uint64_t next = event.sector; !owner || next < end;) {
    const auto bio = find_bio({event.device, next}, static_cast<std::uint32_t>(end - next));
    if (bio == queued_.end()) break;
    auto [its_place, pending] = *bio;
    queued_.erase(bio);
    owner = owner.value_or(pending.owner);
    next = its_place.second + pending.sectors;
    pending.sectors = static_cast<std::uint32_t>(next - std::min(next, end));
    if (next > end) queued_.emplace(Place{event.device, end}, pending);
  }
  // The driver has given it back, and now gets it again.
  if (const auto earlier = issued_.find(place); !owner && earlier != issued_.end())
    owner = issued_.extract(earlier).mapped().owner;
  // The kernel makes the flushes, before and after a bio that has asked for them.
  if (const auto flusher = last_flushers_.find(event.device); !owner && event.sectors == 0)
    owner = flusher != last_flushers_.end() ? flusher->second : Owner{0};
  issued_.emplace(place, Pending{event.sectors, owner.value_or(Owner{}), event.time, false, event.is_write});
}

// The latest match is taken, so that an older request whose end was missed never ends.
std::optional<Attribution::Pending> Attribution::complete(const BlockEvent& event) {
  const auto [first, after] = issued_.equal_range({event.device, event.sector});
  if (first == after) return std::nullopt;
  auto match = std::prev(after);
  while (match != first && match->second.sectors != event.sectors) --match;
  if (match->second.sectors != event.sectors) match = std::prev(after);
  return issued_.extract(match).mapped();
}

void Attribution::divide_time(const std::vector<Span>& spans, std::map<Owner, Use>& uses) {
  std::vector<std::tuple<TimePoint, int, Use*>> edges;
  for (const auto& [period, owner] : spans) {
    edges.emplace_back(period.from, 1, &uses[owner]);
    edges.emplace_back(period.to, -1, &uses[owner]);
  }
  std::ranges::sort(edges, {}, [](const auto& edge) { return std::get<TimePoint>(edge); });
  double seconds_each = 0;  // what a request would have got by now, had it been there from the start
  int in_flight = 0;
  TimePoint last;
  for (const auto& [time, change, use] : edges) {
    if (in_flight > 0) seconds_each += to_seconds(time - last) / in_flight;
    use->seconds -= change * seconds_each;
    in_flight += change;
    last = time;
  }
}

}  // namespace nodeward::jobs
