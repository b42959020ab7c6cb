// How much of the daemon's memory and disk the users' jobs take, and how much they may. Pure.
#pragma once

#include <map>

#include "agent/batch/dispatcher/dependency.hpp"

namespace nodeward::dispatcher {

// Estimates, on the high side.
struct Footprint {
  std::int64_t memory_bytes = 0;
  std::int64_t disk_bytes = 0;
  std::int64_t pending_jobs = 0;

  void add(const Footprint& other, int times);
};

Footprint footprint_of(const protocol::Submission& submission);  // without its jobs
Footprint footprint_of(const Job& job);
Footprint footprint_of(const Condition& condition);

inline constexpr std::int64_t kMaxMemoryBytes = std::int64_t{4} << 30;

struct Room {
  std::int64_t memory_bytes = kMaxMemoryBytes;  // for all jobs together
  std::optional<std::int64_t> free_disk_bytes;
};

class Quota {
 public:
  void charge(uid_t user, const Footprint& amount, int times);
  [[nodiscard]] Footprint of(uid_t user) const {
    return by_user_.contains(user) ? by_user_.at(user) : Footprint{};
  }

  // A user may hold three times as much as stays free for the others. So there is always room for a newcomer.
  [[nodiscard]] Result<> check(uid_t user, const Footprint& more, const Room& room, int max_pending) const;
  [[nodiscard]] bool has_memory_left(uid_t user, std::int64_t more_bytes, const Room& room) const;

 private:
  std::map<uid_t, Footprint> by_user_;
  Footprint total_;
};

}  // namespace nodeward::dispatcher
