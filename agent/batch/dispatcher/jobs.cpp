#include "agent/batch/dispatcher/jobs.hpp"

#include "agent/base/text.hpp"

namespace nodeward::dispatcher {
namespace {

using State = Job::State;

// All that placement depends on. Jobs with the same key are in one request class.
std::string class_key_of(const protocol::Submission& submission) {
  const protocol::JobSpec& spec = submission.spec;
  return formatted("{} {} {} {} {} {} {} {} {} {} {} {}{}{}{}{}", submission.rank, spec.host_count,
                   spec.takes_all_slots, submission.owner.account.uid, to_string(spec.parent), spec.min_slots,
                   spec.max_slots, spec.is_exclusive, spec.yields, spec.array_limit ? submission.number : 0,
                   spec.queue, protocol::encode(submission.owner.host), protocol::encode(spec.hosts),
                   protocol::encode(spec.requirements), protocol::encode(spec.host_file),
                   protocol::encode(spec.gpus));
}

bool is_in_its_class(const JobArray& array, const Job& job) {
  return job.state == State::pending && !job.is_stopped &&
         array.wait_of(job.id.index) == JobArray::Wait::nothing;
}

// It is never stored, and so is negative.
std::int64_t own_condition_of(const JobId& element) { return -(element.number << 31 | element.index); }

void choose_elements(Condition& condition, const std::function<int(std::int64_t)>& index_in) {
  if (condition.job.index == kSameElement) condition.job.index = index_in(condition.job.number);
  for (Condition& operand : condition.operands) choose_elements(operand, index_in);
}

// A dependency on the whole array can change only when this summary does.
auto outline_of(const JobArray& array) {
  return std::tuple{array.count(State::pending) == 0, array.is_finished(), array.count(State::done) == 0,
                    array.count(State::exited) == 0};
}

std::optional<Time> first_time(const std::set<std::pair<Time, std::int64_t>>& times) {
  return times.empty() ? std::nullopt : std::optional{times.begin()->first};
}

}  // namespace

std::optional<std::vector<int>> indices_of(const protocol::JobSpec& spec, std::size_t maximum) {
  if (spec.array.empty()) return std::vector{0};
  std::vector<int> indices;
  for (const protocol::IndexRange& range : spec.array) {
    if (indices.size() + static_cast<std::size_t>((range.last - range.first) / range.step) >= maximum)
      return std::nullopt;
    for (std::int64_t index = range.first; index <= range.last; index += range.step)
      indices.push_back(static_cast<int>(index));
  }
  std::ranges::sort(indices);
  indices.erase(std::unique(indices.begin(), indices.end()), indices.end());
  return indices;
}

void Jobs::add(protocol::Submission submission, std::vector<Job> saved, Time now) {
  const std::int64_t number = submission.number;
  const uid_t owner = submission.owner.account.uid;
  JobArray& array = arrays_[number];
  array.submission = std::move(submission);
  array.request_class = class_key_of(array.submission);
  const protocol::JobSpec& spec = array.submission.spec;
  names_.emplace(owner, spec.name, number);
  ++queues_[spec.queue].array_count;
  quota.charge(owner, footprint_of(array.submission), 1);
  if (spec.begin > now) beginnings_.emplace(spec.begin.value_or(now), number);
  reconsider(array, now);
  for (const int index : indices_of(spec, SIZE_MAX).value_or(std::vector<int>{}))
    array.jobs.emplace_hint(array.jobs.end(), index, Job{.id = {number, index}, .is_stopped = spec.is_held});
  for (Job& job : saved) array.jobs[job.id.index] = std::move(job);
  if (!array.submission.element_condition.empty()) add_element_conditions(array);
  for (const auto& [index, job] : array.jobs) enter(array, job);
  note_if_finished(array);
}

void Jobs::add_element_conditions(JobArray& array) {
  const Condition pattern = parse_condition(array.submission.element_condition).value_or({});
  std::map<std::int64_t, std::vector<int>> indices;  // of each array that it names
  std::size_t position = 0;
  const auto index_in = [&](std::int64_t number) {
    const auto [known, is_new] = indices.try_emplace(number);
    if (is_new && arrays_.contains(number)) {
      for (const auto& [index, job] : arrays_.at(number).jobs) known->second.push_back(index);
    }
    return position < known->second.size() ? known->second[position] : 0;
  };
  for (const auto& [index, job] : array.jobs) {
    Condition own = pattern;
    choose_elements(own, index_in);
    ++position;
    const std::int64_t id = own_condition_of(job.id);
    if (job.state != State::pending || conditions.add(id, array.submission.owner.account.uid, own).holds)
      continue;
    conditions.add_waiter(id, job.id);
    array.element_waits[index] = JobArray::Wait::for_jobs;
    conditions.to_reconsider.insert(job.id);
  }
}

void Jobs::change(const JobId& id, const std::function<void(Job&)>& edit) {
  JobArray& array = arrays_.at(id.number);
  Job& job = array.jobs.at(id.index);
  const auto before = std::tuple{job.state, job.is_stopped, job.is_preempted};
  const auto outline = outline_of(array);
  leave(array, job);
  edit(job);
  enter(array, job);
  if (std::tuple{job.state, job.is_stopped, job.is_preempted} == before) return;
  if (job.state != State::pending && array.element_waits.erase(id.index) > 0)
    conditions.remove_waiter(own_condition_of(id), id);
  conditions.on_job_changed(id, outline_of(array) != outline);
  note_if_finished(array);
}

void Jobs::count(JobArray& array, const Job& job, int times) {
  array.tally.at(static_cast<std::size_t>(job.state)) += static_cast<std::size_t>(times);
  quota.charge(array.submission.owner.account.uid, footprint_of(job), times);
  if (job.state == State::started && (job.is_stopped || job.is_preempted))
    array.suspended_count += static_cast<std::size_t>(times);
  if (job.state != State::pending) return;
  if (job.is_stopped) array.held_count += static_cast<std::size_t>(times);
  pending_count_ += static_cast<std::size_t>(times);
  queues_.at(array.submission.spec.queue).pending_slots +=
      std::int64_t{times} * array.submission.spec.min_slots;
}

void Jobs::enter(JobArray& array, const Job& job) {
  count(array, job, 1);
  if (job.state == State::started) started_.insert(job.id);
  if (job.state == State::started && job.is_preempted) preempted_.insert(job.id);
  if (job.state == State::exited) array.exit_codes.insert(job.exit_code);
  array.last_finish = std::max(array.last_finish, job.finished);
  join_class(array, job);
}

void Jobs::leave(JobArray& array, const Job& job) {
  count(array, job, -1);
  started_.erase(job.id);
  preempted_.erase(job.id);
  leave_class(array, job);
}

void Jobs::join_class(const JobArray& array, const Job& job) {
  if (!is_in_its_class(array, job)) return;
  std::set<JobId>& members = classes[array.request_class].jobs;
  if (members.empty()) new_class_heads.push_back(job.id);
  if (members.empty() || job.id < *members.begin()) {
    std::set<PlaceInLine>& heads = queues_.at(array.submission.spec.queue).class_heads;
    if (!members.empty()) heads.erase({-array.submission.rank, *members.begin()});
    heads.insert({-array.submission.rank, job.id});
  }
  members.insert(members.end(), job.id);
}

void Jobs::leave_class(const JobArray& array, const Job& job) {
  if (!is_in_its_class(array, job)) return;
  const auto request_class = classes.find(array.request_class);
  std::set<JobId>& members = request_class->second.jobs;
  std::set<PlaceInLine>& heads = queues_.at(array.submission.spec.queue).class_heads;
  members.erase(job.id);
  if (heads.erase({-array.submission.rank, job.id}) > 0 && !members.empty())
    heads.insert({-array.submission.rank, *members.begin()});
  if (members.empty()) classes.erase(request_class);
}

void Jobs::reconsider(JobArray& array, Time now) {
  using Wait = JobArray::Wait;
  Wait wait = conditions.wait_for(array.submission.condition_id);
  if (wait == Wait::nothing && array.submission.spec.begin > now) wait = Wait::for_time;
  if (wait == array.wait) return;
  if (wait == Wait::for_ever && array.submission.spec.ends_if_orphaned)
    orphans.insert({array.submission.number});
  for (const auto& [index, job] : array.jobs) leave_class(array, job);
  array.wait = wait;
  for (const auto& [index, job] : array.jobs) join_class(array, job);
}

void Jobs::reconsider_element(JobArray& array, int index) {
  const auto own = array.element_waits.find(index);
  if (own == array.element_waits.end()) return;
  const Job& job = array.jobs.at(index);
  own->second = conditions.wait_for(own_condition_of(job.id));
  if (own->second == JobArray::Wait::for_ever && array.submission.spec.ends_if_orphaned)
    orphans.insert(job.id);
  if (own->second != JobArray::Wait::nothing) return;
  array.element_waits.erase(own);
  join_class(array, job);
}

void Jobs::note_if_finished(const JobArray& array) {
  if (!array.is_finished()) return;
  conditions.remove_waiter(array.submission.condition_id, {array.submission.number});
  finishes_.emplace(array.last_finish, array.submission.number);
}

bool Jobs::release_due(Time now, const HasTime& has_time) {
  // A finished array that was passed over, because it was awaited, may now be cleaned.
  while (!conditions.no_longer_awaited.empty()) {
    const JobArray* const awaited = array(conditions.no_longer_awaited.back());
    conditions.no_longer_awaited.pop_back();
    if (awaited != nullptr) note_if_finished(*awaited);
  }
  std::set<JobId>& due = conditions.to_reconsider;
  while (!due.empty() || (!beginnings_.empty() && beginnings_.begin()->first <= now)) {
    const JobId id = due.empty() ? JobId{beginnings_.extract(beginnings_.begin()).value().second}
                                 : due.extract(due.begin()).value();
    if (const auto found = arrays_.find(id.number); found != arrays_.end())
      id.index == 0 ? reconsider(found->second, now) : reconsider_element(found->second, id.index);
    if (!has_time()) return false;
  }
  return true;
}

std::vector<std::int64_t> Jobs::clean(Time before, const HasTime& has_time) {
  std::vector<std::int64_t> cleaned;
  for (bool goes_on = true; goes_on && !finishes_.empty() && finishes_.begin()->first <= before;
       goes_on = has_time()) {
    const std::int64_t number = finishes_.extract(finishes_.begin()).value().second;
    const auto found = arrays_.find(number);
    if (found == arrays_.end() || conditions.is_awaited(number)) continue;
    const protocol::Submission& submission = found->second.submission;
    for (const auto& [index, job] : found->second.jobs) count(found->second, job, -1);
    quota.charge(submission.owner.account.uid, footprint_of(submission), -1);
    names_.erase({submission.owner.account.uid, submission.spec.name, number});
    if (submission.spec.begin) beginnings_.erase({*submission.spec.begin, number});
    if (--queues_.at(submission.spec.queue).array_count == 0) queues_.erase(submission.spec.queue);
    arrays_.erase(found);
    cleaned.push_back(number);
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
