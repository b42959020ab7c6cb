#include "collectors/jobs/nfs_attribution.hpp"

#include <algorithm>

namespace nodeward::jobs {

void NfsAttribution::begin(const NfsEvent& event, const NfsEvent* announced, TaskKind task) {
  Request request{{event.pid, task != TaskKind::process}, event.time};
  if (announced != nullptr) {
    ++votes_[event.client][announced->device];
    request.bytes = announced->bytes;
    request.is_write = announced->kind == NfsEvent::Kind::write;
    request.owner.is_writeback &= request.is_write;
  }
  open_[{event.client, event.task}] = request;
}

void NfsAttribution::add(std::vector<NfsEvent> events, std::optional<DeviceNumber> only_busy,
                         const Attribution::KindOf& kind_of, DeviceUse& use) {
  constexpr Duration kLongestRequest = std::chrono::minutes{2};
  std::ranges::stable_sort(events, {}, &NfsEvent::time);
  std::map<pid_t, const NfsEvent*> announced;  // by thread
  for (const NfsEvent& event : events) {
    if (event.kind < NfsEvent::Kind::begin) {
      announced[event.thread] = &event;
    } else if (event.kind == NfsEvent::Kind::begin) {
      begin(event, std::exchange(announced[event.thread], nullptr), kind_of(event.pid));
    } else if (const auto ended = open_.extract({event.client, event.task})) {
      const Request& request = ended.mapped();
      const std::map<DeviceNumber, int>& votes = votes_[event.client];
      const auto best = std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; });
      if (const auto device = best != votes.end() ? best->first : only_busy)
        use.by_disk[*device][request.owner].add({to_seconds(event.time - request.since), 1,
                                                 1.0 * request.bytes,
                                                 request.is_write ? 1.0 * request.bytes : 0});
    }
  }
  if (events.empty()) return;
  std::erase_if(open_,
                [&](const auto& each) { return events.back().time - each.second.since > kLongestRequest; });
  // The kernel gives a client's number to a later mount, so old votes must fade.
  for (auto& [client, votes] : votes_) {
    for (auto& [device, count] : votes) count = (count + 1) / 2;
  }
}

}  // namespace nodeward::jobs
