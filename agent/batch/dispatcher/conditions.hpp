// The dependencies that have not been met yet. Pure.
//
// Jobs with the same dependency share one condition. Each operator counts its operands that hold, so a job's
// change costs one update for each test that names the job, however large the conditions are.
#pragma once

#include <map>
#include <set>

#include "agent/batch/dispatcher/dependency.hpp"
#include "agent/batch/dispatcher/job_array.hpp"
#include "agent/batch/dispatcher/quota.hpp"

namespace nodeward::dispatcher {

class Conditions {
 public:
  struct Truth {
    bool holds = false;
    bool is_final = false;
    bool operator==(const Truth&) const = default;
  };

  Conditions(const JobArrays& arrays, Quota& quota) : arrays_(arrays), quota_(quota) {}

  // Keeps nothing if the condition already holds.
  Truth add(std::int64_t id, uid_t owner, const Condition& condition);
  // A condition ends when it is met, or when its last waiter has left. Both ignore an ended condition. A
  // waiter with the index 0 is a whole array.
  void add_waiter(std::int64_t id, const JobId& waiter);
  void remove_waiter(std::int64_t id, const JobId& waiter);
  // Tests of the whole array, other than counts, are updated only if `array_has_changed`.
  void on_job_changed(const JobId& id, bool array_has_changed);

  [[nodiscard]] JobArray::Wait wait_for(std::int64_t id) const;
  [[nodiscard]] bool is_awaited(std::int64_t number) const;

  // For the owner of this object to take.
  std::set<JobId> to_reconsider;  // waiters whose wait_for() has changed
  std::vector<std::int64_t> no_longer_awaited;
  std::vector<std::int64_t> ended;  // only those that are stored, which have a positive id

 private:
  struct Node {
    Condition::Kind kind{};
    std::size_t parent = 0;  // the root is node 0
    Truth truth;
    std::array<std::uint32_t, 4> operands{};  // how many have each of the four truths
    JobId job;                                // a count has the index kAnyChange
    int number = 0;
    std::array<bool, 3> accepts{};  // a value below, equal to or above `number`
    bool has_comparison = false;

    [[nodiscard]] bool accepts_value(std::int64_t value) const {
      return accepts.at(value < number ? 0 : value == number ? 1 : 2);
    }
  };
  struct Shared {
    uid_t owner = 0;
    std::vector<Node> nodes;
    Footprint footprint;
    std::set<JobId> waiters;
  };

  void compile(const Condition& condition, std::size_t parent, std::vector<Node>& nodes) const;
  [[nodiscard]] Truth test(const Node& node) const;
  static Truth test_count(const Node& node, const JobArray& array);
  static Truth combine(const Node& node);
  static void set_truth(std::vector<Node>& nodes, std::size_t at, Truth truth);
  void end(std::int64_t id);

  const JobArrays& arrays_;
  Quota& quota_;
  std::map<std::int64_t, Shared> conditions_;
  std::set<std::tuple<JobId, std::int64_t, std::size_t>> watchers_;  // the job, a condition and its node
};

}  // namespace nodeward::dispatcher
