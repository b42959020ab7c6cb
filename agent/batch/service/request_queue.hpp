// The requests that the dispatcher has yet to finish. Each user has a lane for each kind of request, and the
// lanes take turns. So a short command never waits behind somebody's long or many commands.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <deque>
#include <map>

#include "agent/batch/dispatcher/step.hpp"

namespace nodeward::service {

using PeerId = std::uint64_t;

struct Requester {
  PeerId peer = 0;
  std::uint64_t ticket = 0;
  auto operator<=>(const Requester&) const = default;
};

// Does a part of a request's work. Returns true when it has done all.
using Step = std::function<bool(const dispatcher::HasTime&)>;

class RequestQueue {
 public:
  void add(const Requester& requester, uid_t user, std::size_t kind, Step step);
  // A request that has begun is not dropped, because it may have changed some of its jobs.
  void drop_if(const std::function<bool(const Requester&)>& is_unwanted);
  // Leaves out the requests of peers that are not ready. Returns false if the time ran out.
  bool serve(const dispatcher::HasTime& has_time, const std::function<bool(PeerId)>& is_ready);
  [[nodiscard]] bool empty() const { return lanes_.empty(); }

 private:
  using Lane = std::tuple<PeerId, uid_t, std::size_t>;
  struct Entry {
    Requester requester;
    Step step;
    bool has_begun = false;
  };

  void take_turn(const Lane& lane, const dispatcher::HasTime& has_time);

  std::map<Lane, std::deque<Entry>> lanes_;  // each is in one of the two lists below
  std::deque<Lane> new_lanes_;
  std::deque<Lane> old_lanes_;
};

}  // namespace nodeward::service
