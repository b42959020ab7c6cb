#include "collectors/nfs_load.hpp"

#include <unistd.h>

#include <cmath>
#include <set>

#include "agent/base/text.hpp"
#include "collectors/nfs_queues.hpp"

namespace nodeward::collectors {
namespace {

// After a quiet interval, a request may have been sent a moment ago.
constexpr useconds_t kTimeToAnswerMicroseconds = 30'000;

// Without mountinfo, only the name can tell that two mounts are one.
using Identity = std::pair<DeviceNumber, std::string_view>;
Identity identity_of(const NfsFileSystem& each) {
  return {each.number, each.number == DeviceNumber{} ? std::string_view{each.source} : ""};
}

std::optional<NfsCounters> counters_since(const NfsCounters* before, const NfsCounters& now,
                                          Duration elapsed) {
  const bool goes_on = before != nullptr && now.age_seconds >= before->age_seconds &&
                       now.operations >= before->operations && now.bytes >= before->bytes;
  // A sum of times that has wrapped still gives a small difference; one that has fallen does not.
  if (goes_on && now.total_ms - before->total_ms < UINT64_MAX / 2)
    return NfsCounters{.bytes = now.bytes - before->bytes,
                       .operations = now.operations - before->operations,
                       .total_ms = now.total_ms - before->total_ms};
  // An automounter has mounted it within this interval, so all its counts belong to it.
  if (static_cast<double>(now.age_seconds) <= to_seconds(elapsed)) return now;
  return std::nullopt;
}

// A steady reader has a request on its way at every sample, which looks just like an answer that was lost
// long ago. The kernel's sums tell the two apart, if each connection has been in use. When in doubt, it is 0.
std::uint64_t unanswered_by_the_sums(const NfsTransport& old, const NfsTransport& now) {
  constexpr std::uint64_t kLeastSends = 4;
  constexpr double kNoise = 0.25;
  const std::uint64_t sends = now.sends - old.sends;
  if (!now.has_sums || now.late_answers != old.late_answers || sends < kLeastSends * now.connections ||
      sends == 0)
    return 0;
  const double lost = static_cast<double>(now.sum_of_lost - old.sum_of_lost) / static_cast<double>(sends) *
                      static_cast<double>(now.connections);
  const auto without_answer =
      static_cast<double>(now.sends - std::min(now.sends, now.answers - now.late_answers));
  return static_cast<std::uint64_t>(std::clamp(without_answer - std::ceil(lost - kNoise), 0.0, 1e6));
}

// Requests less answers never returns to 0 once answers were lost. So the count starts afresh after trouble.
void count_unanswered(const NfsServer& before, NfsServer& now) {
  const NfsTransport& old = before.transport;
  if (now.versions != before.versions || now.transport.sends < old.sends ||
      now.transport.answers < old.answers)
    return;
  const std::uint64_t asked = before.unanswered + (now.transport.sends - old.sends);
  const std::uint64_t answered = now.transport.answers - old.answers;
  const bool had_trouble = before.is_stalled || now.transport.connects != old.connects ||
                           now.retransmissions != before.retransmissions;
  now.unanswered = answered > 0 && had_trouble ? 0 : asked - std::min(asked, answered);
  if (!had_trouble && now.versions.size() == 1)
    now.unanswered = std::max(now.unanswered, unanswered_by_the_sums(old, now.transport));
  now.is_stalled = answered == 0 && now.unanswered > 0;
}

// Until the first trouble, requests less answers is exact. But from NFS 4.1, our replies to the server count
// as requests. There, the client's own heartbeat soon shows a stall.
std::uint64_t unanswered_at_first_sight(const NfsServer& server) {
  const NfsTransport& transport = server.transport;
  const bool is_exact = transport.connects <= 2 * transport.connections && server.retransmissions == 0 &&
                        std::ranges::none_of(server.versions, [](const auto& each) { return each > "4.0"; });
  return is_exact ? transport.sends - std::min(transport.sends, transport.answers) : 0;
}

}  // namespace

void NfsLoad::collect(const Sample& sample) {
  follow_mounts(sample.root);
  std::optional<Snapshot> now = read(sample.root);
  if (now && judge_servers(*now, sample.root) && sample.root.empty()) {
    ::usleep(kTimeToAnswerMicroseconds);
    now = read(sample.root);
    if (now) judge_servers(*now, sample.root);
  }
  if (now && sample.elapsed) measure(*now, *sample.elapsed);
  // A captured root need not have these files.
  whole_ = {now || sample.root.empty() || !nfs_mounts_.empty(),
            now && sample.elapsed ? std::optional{0.0} : std::nullopt};
  file_systems_ = now ? std::move(now->file_systems) : std::vector<NfsFileSystem>{};
  servers_ = now ? std::move(now->servers) : std::map<std::string, NfsServer>{};
}

void NfsLoad::follow_mounts(const std::string& root) {
  if (!mounts_.refresh(root)) return;
  nfs_mounts_.clear();
  for (const Mount& mount : mounts_.table().all()) {
    if (mount.is_nfs()) nfs_mounts_.push_back(&mount);
  }
}

std::optional<NfsLoad::Snapshot> NfsLoad::read(const std::string& root) {
  Snapshot now;
  if (nfs_mounts_.empty() && root.empty() && !mounts_.failure()) return now;
  const auto text = mountstats_.read(root, "/proc/self/mountstats");
  if (!text)
    return nfs_mounts_.empty() && !mounts_.table().all().empty() ? std::optional<Snapshot>{std::move(now)}
                                                                 : std::nullopt;
  const std::vector<NfsMountStats> all = parse_mountstats(*text);
  now.file_systems.reserve(all.size());  // `seen` points into it
  std::set<Identity> seen;
  for (std::size_t at = 0; at < all.size(); ++at) {
    NfsFileSystem& found = now.file_systems.emplace_back(
        NfsFileSystem{unescape(all[at].source), unescape(all[at].point), {}, all[at].counters});
    // Both files list the mounts in one order, unless one has just come or gone.
    const Mount* mount = at < nfs_mounts_.size() && nfs_mounts_[at]->point == found.point
                             ? nfs_mounts_[at]
                             : mounts_.table().at(found.point);
    if (mount != nullptr && !mount->is_nfs()) mount = nullptr;
    if (mount != nullptr) found.number = mount->number;
    if (!seen.insert(identity_of(found)).second) {
      now.file_systems.pop_back();
      continue;
    }
    const std::string address = mount != nullptr ? mount->server_address : "";
    NfsServer& server = now.servers[address.empty() ? found.server() : address];
    now.servers_of.push_back(&server);
    server.retransmissions += found.counters.transmissions - found.counters.operations;
    if (contains(server.versions, all[at].version)) continue;
    server.name = found.server();
    server.address = address;
    server.versions.emplace_back(all[at].version);
    server.transport.add(all[at].transport);
  }
  return now;
}

// Returns whether one has only just stalled.
bool NfsLoad::judge_servers(Snapshot& now, const std::string& root) const {
  std::optional<NfsQueues> queues;
  bool has_read_queues = false;
  bool has_news = false;
  for (auto& [key, server] : now.servers) {
    const auto found = servers_.find(key);
    const NfsServer before = found == servers_.end() ? NfsServer{} : found->second;
    if (found == servers_.end()) server.unanswered = unanswered_at_first_sight(server);
    count_unanswered(before, server);
    if (found != servers_.end() && server.transport.answers != before.transport.answers) continue;
    // The queue also has the requests that cannot be sent for want of a connection.
    if (!std::exchange(has_read_queues, true)) queues = read_nfs_queues(root);
    if (queues && queues->contains(server.address)) {
      server.has_queue = queues->at(server.address) > 0;
      server.is_stalled = server.has_queue && found != servers_.end();
      if (!server.has_queue) server.unanswered = 0;
    }
    has_news |= server.is_stalled && !before.is_stalled && !before.has_queue && before.unanswered == 0;
  }
  return has_news;
}

void NfsLoad::measure(Snapshot& now, Duration elapsed) const {
  std::map<Identity, const NfsCounters*> before;
  for (const NfsFileSystem& each : file_systems_) before[identity_of(each)] = &each.counters;
  const double seconds = to_seconds(elapsed);
  for (std::size_t at = 0; at < now.file_systems.size(); ++at) {
    NfsFileSystem& each = now.file_systems[at];
    const std::optional<NfsCounters> change =
        counters_since(before[identity_of(each)], each.counters, elapsed);
    if (!change) continue;
    const auto operations = static_cast<double>(change->operations);
    if (const std::uint64_t earlier = each.counters.operations - change->operations; earlier > 0)
      each.ms_before =
          static_cast<double>(each.counters.total_ms - change->total_ms) / static_cast<double>(earlier);
    const bool is_stalled = now.servers_of[at]->is_stalled && operations == 0;
    each.figures = {is_stalled       ? 1000 * seconds
                    : operations > 0 ? static_cast<double>(change->total_ms) / operations
                                     : 0,
                    operations / seconds, static_cast<double>(change->bytes) / kBytesPerMb / seconds,
                    is_stalled};
  }
}

Reading NfsLoad::of_all(Figure figure) const {
  if (file_systems_.empty()) return whole_;
  std::optional<double> value;
  for (const NfsFileSystem& each : file_systems_) {
    if (!each.figures) continue;
    const double its = *each.figures.*figure;
    value = figure == &NfsFigures::await_ms ? std::max(value.value_or(0), its) : value.value_or(0) + its;
  }
  return Reading::of(value);
}

}  // namespace nodeward::collectors
