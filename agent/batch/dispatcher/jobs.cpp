#include "agent/batch/dispatcher/jobs.hpp"

#include "agent/base/text.hpp"
#include "agent/batch/protocol/features.hpp"

namespace nodeward::dispatcher {
namespace {

using State = Job::State;

// All that placement depends on. Jobs with the same key are in one request class.
std::string class_key_of(const protocol::Submission& submission) {
  const protocol::JobSpec& spec = submission.spec;
  return formatted("{} {} {} {} {} {} {} {} {}{}{}{}{}", submission.owner.account.uid, to_string(spec.parent),
                   spec.min_slots, spec.max_slots, spec.is_exclusive, spec.yields,
                   spec.array_limit ? submission.number : 0, spec.queue,
                   protocol::encode(submission.owner.host), protocol::encode(spec.hosts),
                   protocol::encode(spec.requirements), protocol::encode(spec.host_file),
                   protocol::encode(protocol::features_needed(spec)));
}

bool is_in_its_class(const JobArray& array, const Job& job) {
  return job.state == State::pending && !job.is_stopped && array.wait == JobArray::Wait::nothing;
}

// A dependency on the whole array can change only when this summary does.
auto outline_of(const JobArray& array) {
  return std::tuple{array.count(State::pending) == 0, array.is_finished(), array.count(State::done) == 0,
                    array.count(State::exited) == 0};
}

Result<std::vector<JobId>> only_ids(std::string_view word, bool /*is_quoted*/) {
  return std::vector{NW_TRY(protocol::parse_job_id(word))};
}

std::optional<Time> first_time(const std::set<std::pair<Time, std::int64_t>>& times) {
  return times.empty() ? std::nullopt : std::optional{times.begin()->first};
}

}  // namespace

std::optional<std::set<int>> indices_of(const protocol::JobSpec& spec, std::size_t maximum) {
  if (spec.array.empty()) return std::set{0};
  std::set<int> indices;
  std::size_t count = 0;
  for (const protocol::IndexRange& range : spec.array) {
    count += static_cast<std::size_t>((range.last - range.first) / range.step) + 1;
    if (count > maximum) return std::nullopt;
    for (std::int64_t index = range.first; index <= range.last; index += range.step)
      indices.insert(indices.end(), static_cast<int>(index));
  }
  return indices;
}

void Jobs::add(protocol::Submission submission, std::vector<Job> saved, Time now) {
  const std::int64_t number = submission.number;
  JobArray& array = arrays_[number];
  array.submission = std::move(submission);
  array.request_class = class_key_of(array.submission);
  // Keeps the jobs out of their request class until reconsider() has checked them.
  array.wait = JobArray::Wait::for_time;
  const protocol::JobSpec& spec = array.submission.spec;
  for (const int index : indices_of(spec, SIZE_MAX).value_or(std::set<int>{}))
    array.jobs.emplace_hint(array.jobs.end(), index, Job{.id = {number, index}, .is_stopped = spec.is_held});
  for (Job& job : saved) array.jobs[job.id.index] = std::move(job);
  for (const auto& [index, job] : array.jobs) enter(array, job);

  if (auto condition = parse_condition(array.submission.condition, only_ids)) {
    std::vector<JobId> others;
    condition->collect_jobs(others);
    // A job is not cleaned while another waits for it. So if a job is gone, the condition was already met.
    if (std::ranges::all_of(others, [&](const JobId& other) { return arrays_.contains(other.number); })) {
      array.condition = std::move(*condition);
      for (const JobId& other : others) dependents_[other].insert(number);
    }
  }
  if (spec.begin > now) beginnings_.emplace(spec.begin.value_or(now), number);
  reconsider(array, now);
  note_if_finished(array);
}

void Jobs::change(const JobId& id, Time now, const std::function<void(Job&)>& edit) {
  JobArray& array = arrays_.at(id.number);
  Job& job = array.jobs.at(id.index);
  const State before = job.state;
  const auto outline = outline_of(array);
  leave(array, job);
  edit(job);
  enter(array, job);
  if (job.state == before) return;
  if (id.index != 0) reconsider_dependents(id, now);
  if (outline_of(array) != outline) reconsider_dependents({id.number}, now);
  if (array.is_finished()) stop_depending(array);
  note_if_finished(array);
}

void Jobs::enter(JobArray& array, const Job& job) {
  ++array.tally[job.state];
  if (job.state == State::pending) ++pending_count_;
  if (job.state == State::started) started_.insert(job.id);
  if (job.state == State::started && job.is_preempted) preempted_.insert(job.id);
  if (!is_in_its_class(array, job)) return;
  const auto [request_class, is_new] = classes.try_emplace(array.request_class);
  request_class->second.jobs.insert(request_class->second.jobs.end(), job.id);
  if (is_new) new_classes.push_back(array.request_class);
}

void Jobs::leave(JobArray& array, const Job& job) {
  --array.tally[job.state];
  if (job.state == State::pending) --pending_count_;
  started_.erase(job.id);
  preempted_.erase(job.id);
  if (!is_in_its_class(array, job)) return;
  RequestClass& request_class = classes.at(array.request_class);
  request_class.jobs.erase(job.id);
  if (request_class.jobs.empty()) classes.erase(array.request_class);
}

void Jobs::reconsider(JobArray& array, Time now) {
  using Wait = JobArray::Wait;
  Wait wait = array.submission.spec.begin > now ? Wait::for_time : Wait::nothing;
  if (array.condition) {
    const Truth truth = evaluate(*array.condition, [this](const Condition& each) { return test(each); });
    if (truth.holds || array.is_finished()) stop_depending(array);
    if (!truth.holds) wait = truth.is_final ? Wait::for_ever : Wait::for_jobs;
  }
  if (wait == array.wait) return;
  for (const auto& [index, job] : array.jobs) leave(array, job);
  array.wait = wait;
  for (const auto& [index, job] : array.jobs) enter(array, job);
}

void Jobs::reconsider_dependents(const JobId& id, Time now) {
  const auto waiting = dependents_.find(id);
  if (waiting == dependents_.end()) return;
  for (const std::int64_t number : std::set{waiting->second}) reconsider(arrays_.at(number), now);
}

void Jobs::stop_depending(JobArray& array) {
  std::vector<JobId> others;
  if (array.condition) array.condition->collect_jobs(others);
  array.condition.reset();
  for (const JobId& other : others) {
    const auto waiting = dependents_.find(other);
    if (waiting == dependents_.end()) continue;
    waiting->second.erase(array.submission.number);
    if (!waiting->second.empty()) continue;
    dependents_.erase(waiting);
    if (!is_awaited(other.number)) note_if_finished(arrays_.at(other.number));
  }
}

bool Jobs::is_awaited(std::int64_t number) const {
  const auto first = dependents_.lower_bound({number});
  return first != dependents_.end() && first->first.number == number;
}

void Jobs::note_if_finished(const JobArray& array) {
  if (!array.is_finished()) return;
  Time last;
  for (const auto& [index, job] : array.jobs) last = std::max(last, job.finished);
  finishes_.emplace(last, array.submission.number);
}

Truth Jobs::test(const Condition& condition) const {
  using Kind = Condition::Kind;
  const JobArray& other = arrays_.at(condition.job.number);
  const Job* const one = find(condition.job);  // none: a whole array
  const auto count = [&](State state) {
    return one != nullptr ? std::size_t{one->state == state} : other.count(state);
  };
  const bool has_ended = count(State::pending) + count(State::started) == 0;
  const auto has_the_code = [&](const Job& job) {
    return condition.comparison.empty() || (job.exit_code && condition.accepts_exit_code(*job.exit_code));
  };
  if (condition.kind == Kind::started) return {count(State::pending) == 0, has_ended};
  if (condition.kind == Kind::ended) return {has_ended, has_ended};
  if (condition.kind == Kind::done)
    return {has_ended && count(State::exited) == 0, has_ended || count(State::exited) > 0};
  if (!has_ended || count(State::done) > 0) return {false, count(State::done) > 0};
  if (one != nullptr) return {has_the_code(*one), true};
  return {std::ranges::all_of(other.jobs, [&](const auto& each) { return has_the_code(each.second); }), true};
}

std::vector<std::int64_t> Jobs::pass_time(Time now, Time clean_before) {
  while (!beginnings_.empty() && beginnings_.begin()->first <= now) {
    const auto due = arrays_.find(beginnings_.extract(beginnings_.begin()).value().second);
    if (due != arrays_.end()) reconsider(due->second, now);
  }
  std::vector<std::int64_t> cleaned;
  while (!finishes_.empty() && finishes_.begin()->first <= clean_before) {
    const std::int64_t number = finishes_.extract(finishes_.begin()).value().second;
    if (!is_awaited(number) && arrays_.erase(number) > 0) cleaned.push_back(number);
  }
  return cleaned;
}

std::optional<Time> Jobs::next_begin() const { return first_time(beginnings_); }
std::optional<Time> Jobs::oldest_finish() const { return first_time(finishes_); }

const JobArray* Jobs::array(std::int64_t number) const {
  const auto found = arrays_.find(number);
  return found == arrays_.end() ? nullptr : &found->second;
}

const Job* Jobs::find(const JobId& id) const {
  const JobArray* const its = array(id.number);
  if (its == nullptr) return nullptr;
  const auto found = its->jobs.find(id.index);
  return found == its->jobs.end() ? nullptr : &found->second;
}

}  // namespace nodeward::dispatcher
