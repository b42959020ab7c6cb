#include "agent/batch/dispatcher/jobs.hpp"

#include "agent/base/text.hpp"

namespace nodeward::dispatcher {
namespace {

using State = Job::State;

// All that placement depends on.
std::string line_of(const wire::Submission& submission) {
  const wire::JobSpec& spec = submission.spec;
  return formatted("{} {} {} {} {} {} {} {} {}{}{}{}", submission.owner.account.uid, to_string(spec.parent),
                   spec.least_slots, spec.most_slots, spec.is_exclusive, spec.yields,
                   spec.array_limit ? submission.number : 0, spec.queue, wire::encode(submission.owner.host),
                   wire::encode(spec.hosts), wire::encode(spec.requirements), wire::encode(spec.host_file));
}

bool stands_in_line(const Family& family, const Job& job) {
  return job.state == State::pending && !job.is_stopped && family.wait == Family::Wait::nothing;
}

// Until this changes, no condition on the whole family does.
auto outline_of(const Family& family) {
  return std::tuple{family.count(State::pending) == 0, family.is_finished(), family.count(State::done) == 0,
                    family.count(State::exited) == 0};
}

Result<std::vector<JobId>> only_ids(std::string_view word, bool /*is_quoted*/) {
  return std::vector{NW_TRY(wire::parse_job_id(word))};
}

std::optional<Time> first_time(const std::set<std::pair<Time, std::int64_t>>& times) {
  return times.empty() ? std::nullopt : std::optional{times.begin()->first};
}

}  // namespace

std::optional<std::set<int>> indices_of(const wire::JobSpec& spec, std::size_t most) {
  if (spec.array.empty()) return std::set{0};
  std::set<int> indices;
  std::size_t count = 0;
  for (const wire::IndexRange& range : spec.array) {
    count += static_cast<std::size_t>((range.last - range.first) / range.step) + 1;
    if (count > most) return std::nullopt;
    for (std::int64_t index = range.first; index <= range.last; index += range.step)
      indices.insert(indices.end(), static_cast<int>(index));
  }
  return indices;
}

void Jobs::add(wire::Submission submission, std::vector<Job> saved, Time now) {
  const std::int64_t number = submission.number;
  Family& family = families_[number];
  family.submission = std::move(submission);
  family.line = line_of(family.submission);
  family.wait = Family::Wait::for_time;  // keeps it out of line until reconsider() has looked
  const wire::JobSpec& spec = family.submission.spec;
  for (const int index : indices_of(spec, SIZE_MAX).value_or(std::set<int>{}))
    family.jobs.emplace_hint(family.jobs.end(), index,
                             Job{.id = {number, index}, .is_stopped = spec.is_held});
  for (Job& job : saved) family.jobs[job.id.index] = std::move(job);
  for (const auto& [index, job] : family.jobs) enter(family, job);

  if (auto condition = parse_condition(family.submission.condition, only_ids)) {
    std::vector<JobId> others;
    condition->collect_jobs(others);
    // A job is not cleaned while another waits for it. So if one is gone, the condition has held.
    if (std::ranges::all_of(others, [&](const JobId& other) { return families_.contains(other.number); })) {
      family.condition = std::move(*condition);
      for (const JobId& other : others) dependents_[other].insert(number);
    }
  }
  if (spec.begin > now) beginnings_.emplace(spec.begin.value_or(now), number);
  reconsider(family, now);
  note_if_finished(family);
}

void Jobs::change(const JobId& id, Time now, const std::function<void(Job&)>& edit) {
  Family& family = families_.at(id.number);
  Job& job = family.jobs.at(id.index);
  const State before = job.state;
  const auto outline = outline_of(family);
  leave(family, job);
  edit(job);
  enter(family, job);
  if (job.state == before) return;
  if (id.index != 0) reconsider_dependents(id, now);
  if (outline_of(family) != outline) reconsider_dependents({id.number}, now);
  if (family.is_finished()) stop_depending(family);
  note_if_finished(family);
}

void Jobs::enter(Family& family, const Job& job) {
  ++family.tally[job.state];
  if (job.state == State::pending) ++pending_count_;
  if (job.state == State::started) started_.insert(job.id);
  if (job.state == State::started && job.is_preempted) preempted_.insert(job.id);
  if (!stands_in_line(family, job)) return;
  const auto [line, is_new] = lines.try_emplace(family.line);
  line->second.jobs.insert(line->second.jobs.end(), job.id);
  if (is_new) new_lines.push_back(family.line);
}

void Jobs::leave(Family& family, const Job& job) {
  --family.tally[job.state];
  if (job.state == State::pending) --pending_count_;
  started_.erase(job.id);
  preempted_.erase(job.id);
  if (!stands_in_line(family, job)) return;
  Line& line = lines.at(family.line);
  line.jobs.erase(job.id);
  if (line.jobs.empty()) lines.erase(family.line);
}

void Jobs::reconsider(Family& family, Time now) {
  using Wait = Family::Wait;
  Wait wait = family.submission.spec.begin > now ? Wait::for_time : Wait::nothing;
  if (family.condition) {
    const Truth truth = evaluate(*family.condition, [this](const Condition& each) { return test(each); });
    if (truth.holds || family.is_finished()) stop_depending(family);
    if (!truth.holds) wait = truth.is_final ? Wait::for_ever : Wait::for_jobs;
  }
  if (wait == family.wait) return;
  for (const auto& [index, job] : family.jobs) leave(family, job);
  family.wait = wait;
  for (const auto& [index, job] : family.jobs) enter(family, job);
}

void Jobs::reconsider_dependents(const JobId& id, Time now) {
  const auto waiting = dependents_.find(id);
  if (waiting == dependents_.end()) return;
  for (const std::int64_t number : std::set{waiting->second}) reconsider(families_.at(number), now);
}

void Jobs::stop_depending(Family& family) {
  std::vector<JobId> others;
  if (family.condition) family.condition->collect_jobs(others);
  family.condition.reset();
  for (const JobId& other : others) {
    const auto waiting = dependents_.find(other);
    if (waiting == dependents_.end()) continue;
    waiting->second.erase(family.submission.number);
    if (!waiting->second.empty()) continue;
    dependents_.erase(waiting);
    if (!is_awaited(other.number)) note_if_finished(families_.at(other.number));
  }
}

bool Jobs::is_awaited(std::int64_t number) const {
  const auto first = dependents_.lower_bound({number});
  return first != dependents_.end() && first->first.number == number;
}

void Jobs::note_if_finished(const Family& family) {
  if (!family.is_finished()) return;
  Time last;
  for (const auto& [index, job] : family.jobs) last = std::max(last, job.finished);
  finishes_.emplace(last, family.submission.number);
}

Truth Jobs::test(const Condition& condition) const {
  using Kind = Condition::Kind;
  const Family& other = families_.at(condition.job.number);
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
    const auto due = families_.find(beginnings_.extract(beginnings_.begin()).value().second);
    if (due != families_.end()) reconsider(due->second, now);
  }
  std::vector<std::int64_t> cleaned;
  while (!finishes_.empty() && finishes_.begin()->first <= clean_before) {
    const std::int64_t number = finishes_.extract(finishes_.begin()).value().second;
    if (!is_awaited(number) && families_.erase(number) > 0) cleaned.push_back(number);
  }
  return cleaned;
}

std::optional<Time> Jobs::next_begin() const { return first_time(beginnings_); }
std::optional<Time> Jobs::oldest_finish() const { return first_time(finishes_); }

const Family* Jobs::family(std::int64_t number) const {
  const auto found = families_.find(number);
  return found == families_.end() ? nullptr : &found->second;
}

const Job* Jobs::find(const JobId& id) const {
  const Family* const its = family(id.number);
  if (its == nullptr) return nullptr;
  const auto found = its->jobs.find(id.index);
  return found == its->jobs.end() ? nullptr : &found->second;
}

}  // namespace nodeward::dispatcher
