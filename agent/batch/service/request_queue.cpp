#include "agent/batch/service/request_queue.hpp"

#include <algorithm>

namespace nodeward::service {

void RequestQueue::add(const Requester& requester, uid_t user, std::size_t kind, Step step) {
  const auto [lane, is_new] = lanes_.try_emplace({requester.peer, user, kind});
  lane->second.push_back({requester, std::move(step)});
  if (is_new) new_lanes_.push_back(lane->first);
}

void RequestQueue::drop_if(const std::function<bool(const Requester&)>& is_unwanted) {
  for (auto& [lane, entries] : lanes_)
    std::erase_if(entries,
                  [&](const Entry& entry) { return !entry.has_begun && is_unwanted(entry.requester); });
}

void RequestQueue::take_turn(const Lane& lane, const dispatcher::HasTime& has_time) {
  std::deque<Entry>& entries = lanes_.at(lane);
  if (!entries.empty()) {
    entries.front().has_begun = true;
    if (entries.front().step(has_time)) entries.pop_front();
  }
  if (entries.empty()) {
    lanes_.erase(lane);
  } else {
    old_lanes_.push_back(lane);
  }
}

// New lanes come first, because most hold one short command. At least one old lane gets a turn in each call.
bool RequestQueue::serve(const dispatcher::HasTime& has_time, const std::function<bool(PeerId)>& is_ready) {
  const auto serve_next = [&](std::deque<Lane>& lanes) {
    const auto next =
        std::ranges::find_if(lanes, [&](const Lane& lane) { return is_ready(std::get<0>(lane)); });
    if (next == lanes.end()) return false;
    const Lane lane = *next;
    lanes.erase(next);
    take_turn(lane, has_time);
    return true;
  };
  while (serve_next(new_lanes_) && has_time()) {
  }
  while (serve_next(old_lanes_) && has_time()) {
  }
  return has_time();
}

}  // namespace nodeward::service
