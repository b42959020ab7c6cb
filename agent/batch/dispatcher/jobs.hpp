// The jobs, and the request classes in which they wait. Pure.
//
// Jobs that ask for the same thing are in one request class, and only the first job of a class is ever tried.
// So the cost of scheduling depends on how many kinds of job are waiting, and not on how many jobs.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <unordered_map>

#include "agent/batch/dispatcher/conditions.hpp"
#include "agent/batch/dispatcher/quota.hpp"
#include "agent/batch/dispatcher/step.hpp"
#include "agent/batch/placement/place.hpp"

namespace nodeward::dispatcher {

struct RequestClass {
  std::set<JobId> jobs;  // never empty
  // Cached by the scheduler.
  std::shared_ptr<const Result<placement::Request>> request;
  std::uint64_t arrangement = 0;       // of the hosts, when `request` was made
  std::vector<std::string> waits_for;  // the hosts that are being emptied for its first job
};

// Within a queue, the smaller goes first.
struct PlaceInLine {
  int less_rank = 0;  // the submission's rank, negated
  JobId job;
  auto operator<=>(const PlaceInLine&) const = default;
};

// What is counted for each queue that has jobs.
struct QueueJobs {
  std::set<PlaceInLine> class_heads;  // the first job of each of its request classes
  std::int64_t pending_slots = 0;
  std::size_t array_count = 0;
};

class Jobs {
 public:
  // By the owner, the name and the number. The names are those of the arrays' submissions.
  using NameIndex = std::set<std::tuple<uid_t, std::string_view, std::int64_t>>;

  Jobs() = default;
  Jobs(const Jobs&) = delete;
  Jobs& operator=(const Jobs&) = delete;

  // `saved` are those of its jobs that have changed since they were submitted. It must already be a waiter of
  // its condition.
  void add(protocol::Submission submission, std::vector<Job> saved, Time now);
  // Every change to a job goes through here, which keeps the request classes, the counts and the dependents
  // right.
  void change(const JobId& id, const std::function<void(Job&)>& edit);
  // Releases the jobs whose start time has come or whose condition has been met. False if there are more.
  bool release_due(Time now, const HasTime& has_time);
  // Forgets arrays that finished before that time, and returns their numbers.
  std::vector<std::int64_t> clean(Time before, const HasTime& has_time);
  [[nodiscard]] std::optional<Time> next_begin() const;
  [[nodiscard]] std::optional<Time> oldest_finish() const;

  [[nodiscard]] const JobArray* array(std::int64_t number) const;
  [[nodiscard]] const Job* find(const JobId& id) const;
  [[nodiscard]] const JobArrays& arrays() const { return arrays_; }
  [[nodiscard]] const NameIndex& names() const { return names_; }
  [[nodiscard]] const std::map<std::string, QueueJobs, std::less<>>& queues() const { return queues_; }
  [[nodiscard]] std::size_t pending_count() const { return pending_count_; }
  [[nodiscard]] const std::set<JobId>& started() const { return started_; }
  [[nodiscard]] const std::set<JobId>& preempted() const { return preempted_; }

  std::unordered_map<std::string, RequestClass> classes;
  std::vector<JobId> new_class_heads;  // for the scheduler to take
  std::set<JobId> orphans;             // -ti jobs whose dependency can never hold; index 0 is a whole array
  Quota quota;
  Conditions conditions{arrays_, quota};

 private:
  void enter(JobArray& array, const Job& job);
  void leave(JobArray& array, const Job& job);
  void count(JobArray& array, const Job& job, int times);
  void join_class(const JobArray& array, const Job& job);
  void leave_class(const JobArray& array, const Job& job);
  void reconsider(JobArray& array, Time now);
  void reconsider_element(JobArray& array, int index);
  void add_element_conditions(JobArray& array);
  void note_if_finished(const JobArray& array);

  JobArrays arrays_;
  NameIndex names_;
  std::map<std::string, QueueJobs, std::less<>> queues_;
  std::set<std::pair<Time, std::int64_t>> beginnings_;
  std::set<std::pair<Time, std::int64_t>> finishes_;
  std::set<JobId> started_;
  std::set<JobId> preempted_;
  std::size_t pending_count_ = 0;
};

// Sorted. Empty if there are more than `maximum`.
std::optional<std::vector<int>> indices_of(const protocol::JobSpec& spec, std::size_t maximum);

}  // namespace nodeward::dispatcher
