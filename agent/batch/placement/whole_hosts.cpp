#include "agent/batch/placement/place.hpp"

namespace nodeward::placement {
namespace {

// A host with no limit on its slots counts one for each CPU.
int all_slots_of(const Host& host) {
  if (host.slots < config::kUnlimitedSlots) return host.slots;
  return std::max(1, static_cast<int>(host.levels[config::kNcpus].measured.value_or(1)));
}

}  // namespace

Request with_hosts_chosen(const Snapshot& snapshot, const Request& request) {
  const int count = request.host_count;
  const int least_slots = request.min_slots / count;
  const int larger_shares = request.min_slots % count;
  const int most_slots = least_slots + (larger_shares > 0 ? 1 : 0);
  Request plain = request;
  plain.host_count = 0;
  plain.min_slots = plain.max_slots = count * most_slots;
  plain.requirement.span = resreq::Span{.kind = resreq::Span::Kind::ptile, .count = most_slots};
  const std::optional<Placement> trial = place(snapshot, plain);
  if (!trial) return plain;
  int total = 0;
  for (const HostShare& share : trial->shares) {
    const int slots = request.takes_all_slots                   ? all_slots_of(snapshot.hosts[share.host])
                      : std::ssize(plain.fixed) < larger_shares ? most_slots
                                                                : least_slots;
    plain.fixed.emplace_back(share.host, slots);
    total = std::min(total + slots, config::kUnlimitedSlots);
  }
  plain.min_slots = plain.max_slots = total;
  plain.requirement.span.reset();
  return plain;
}

}  // namespace nodeward::placement
