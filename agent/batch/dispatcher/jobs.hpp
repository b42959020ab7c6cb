// The jobs, and the request classes in which they wait. Pure.
//
// Jobs that ask for the same thing are in one request class, and only the first job of a class is ever tried.
// So the cost of scheduling depends on how many kinds of job are waiting, and not on how many jobs.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "agent/batch/dispatcher/dependency.hpp"
#include "agent/batch/placement/place.hpp"

namespace nodeward::dispatcher {

// A submission with its jobs: one, or an array's.
struct JobArray {
  enum class Wait { nothing, for_time, for_jobs, for_ever };

  protocol::Submission submission;
  std::map<int, Job> jobs;
  std::map<Job::State, std::size_t> tally;
  std::optional<Condition> condition;  // dropped once it has been met
  Wait wait = Wait::nothing;
  std::string request_class;

  [[nodiscard]] std::size_t count(Job::State state) const {
    return tally.contains(state) ? tally.at(state) : 0;
  }
  [[nodiscard]] bool is_finished() const {
    return count(Job::State::pending) + count(Job::State::started) == 0;
  }
};

struct RequestClass {
  std::set<JobId> jobs;  // never empty
  // Cached by the scheduler.
  std::optional<Result<placement::Request>> request;
  std::uint64_t arrangement = 0;       // of the hosts, when `request` was made
  std::vector<std::string> waits_for;  // the hosts that are being emptied for its first job
};

class Jobs {
 public:
  // `saved` are those of its jobs that have changed since they were submitted.
  void add(protocol::Submission submission, std::vector<Job> saved, Time now);
  // Every change to a job goes through here, which keeps the request classes, the counts and the dependents
  // right.
  void change(const JobId& id, Time now, const std::function<void(Job&)>& edit);
  // Releases the jobs whose start time has come, and forgets those that finished before `clean_before`.
  std::vector<std::int64_t> pass_time(Time now, Time clean_before);
  [[nodiscard]] std::optional<Time> next_begin() const;
  [[nodiscard]] std::optional<Time> oldest_finish() const;

  [[nodiscard]] const JobArray* array(std::int64_t number) const;
  [[nodiscard]] const Job* find(const JobId& id) const;
  [[nodiscard]] const std::map<std::int64_t, JobArray>& arrays() const { return arrays_; }
  [[nodiscard]] std::size_t pending_count() const { return pending_count_; }
  [[nodiscard]] const std::set<JobId>& started() const { return started_; }
  [[nodiscard]] const std::set<JobId>& preempted() const { return preempted_; }

  std::unordered_map<std::string, RequestClass> classes;
  std::vector<std::string> new_classes;  // for the scheduler to take

 private:
  void enter(JobArray& array, const Job& job);
  void leave(JobArray& array, const Job& job);
  void reconsider(JobArray& array, Time now);
  void reconsider_dependents(const JobId& id, Time now);
  void stop_depending(JobArray& array);
  [[nodiscard]] bool is_awaited(std::int64_t number) const;
  void note_if_finished(const JobArray& array);
  [[nodiscard]] Truth test(const Condition& condition) const;

  std::map<std::int64_t, JobArray> arrays_;
  std::map<JobId, std::set<std::int64_t>> dependents_;  // index 0 stands for a whole array
  std::set<std::pair<Time, std::int64_t>> beginnings_;
  std::set<std::pair<Time, std::int64_t>> finishes_;
  std::set<JobId> started_;
  std::set<JobId> preempted_;
  std::size_t pending_count_ = 0;
};

// Empty if there are more than `maximum`.
std::optional<std::set<int>> indices_of(const protocol::JobSpec& spec, std::size_t maximum);

}  // namespace nodeward::dispatcher
