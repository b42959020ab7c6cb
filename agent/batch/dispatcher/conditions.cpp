#include "agent/batch/dispatcher/conditions.hpp"

#include "agent/base/text.hpp"

namespace nodeward::dispatcher {
namespace {

constexpr int kAnyChange = -1;

constexpr std::size_t position_of(bool holds, bool is_final) {
  return (holds ? 2U : 0U) + (is_final ? 1U : 0U);
}

bool is_test(Condition::Kind kind) { return kind >= Condition::Kind::done; }

}  // namespace

void Conditions::compile(const Condition& condition, std::size_t parent, std::vector<Node>& nodes) const {
  const std::string& comparison = condition.comparison;
  const std::size_t at = nodes.size();
  nodes.push_back(
      {.kind = condition.kind,
       .parent = parent,
       .job = condition.kind >= Condition::Kind::numdone ? JobId{condition.job.number, kAnyChange}
                                                         : condition.job,
       .number = condition.number,
       .accepts = {contains(comparison, '<'), contains(comparison, '='), contains(comparison, '>')},
       .has_comparison = !comparison.empty()});
  if (comparison == "!=") nodes[at].accepts = {true, false, true};
  for (const Condition& operand : condition.operands) compile(operand, at, nodes);
  const Truth truth = nodes[at].truth = is_test(condition.kind) ? test(nodes[at]) : combine(nodes[at]);
  if (at != 0) ++nodes[parent].operands.at(position_of(truth.holds, truth.is_final));
}

Conditions::Truth Conditions::test(const Node& node) const {
  using enum Job::State;
  const auto array = arrays_.find(node.job.number);
  if (array == arrays_.end()) return {};
  if (node.job.index == kAnyChange) return test_count(node, array->second);
  const auto element = array->second.jobs.find(node.job.index);
  const Job* const one = element == array->second.jobs.end() ? nullptr : &element->second;
  const auto count = [&](Job::State state) {
    return one != nullptr ? std::size_t{one->state == state} : array->second.count(state);
  };
  const bool has_ended = count(pending) + count(started) == 0;
  if (node.kind == Condition::Kind::started) return {count(pending) == 0, has_ended};
  if (node.kind == Condition::Kind::ended) return {has_ended, has_ended};
  if (node.kind == Condition::Kind::done)
    return {has_ended && count(exited) == 0, has_ended || count(exited) > 0};
  if (!has_ended || count(done) > 0) return {false, count(done) > 0};
  const auto accepts = [&](std::optional<int> code) {
    return !node.has_comparison || (code && node.accepts_value(*code));
  };
  return {one != nullptr ? accepts(one->exit_code) : std::ranges::all_of(array->second.exit_codes, accepts),
          true};
}

Conditions::Truth Conditions::test_count(const Node& node, const JobArray& array) {
  using enum Job::State;
  // In the order of the kinds, from numdone on.
  const std::array counts{array.count(done),
                          array.count(done) + array.count(exited),
                          array.count(exited),
                          array.count(started),
                          array.count(started) - array.suspended_count,
                          array.count(pending) - array.held_count,
                          array.held_count};
  const auto now = static_cast<std::int64_t>(
      counts.at(static_cast<std::size_t>(node.kind) - static_cast<std::size_t>(Condition::Kind::numdone)));
  const auto unfinished = static_cast<std::int64_t>(array.count(pending) + array.count(started));
  const auto holds_at = [&](std::int64_t count) {
    return node.has_comparison ? node.accepts_value(count) : count == std::ssize(array.jobs);
  };
  const bool only_grows = node.kind <= Condition::Kind::numexit;
  const std::int64_t least = only_grows ? now : 0;
  const std::int64_t most = least + unfinished;
  const bool holds = holds_at(now);
  return {holds, holds_at(least) == holds && holds_at(most) == holds &&
                     holds_at(std::clamp<std::int64_t>(node.number, least, most)) == holds};
}

Conditions::Truth Conditions::combine(const Node& node) {
  const auto some = [&](bool holds, bool is_final) {
    return node.operands.at(position_of(holds, is_final)) > 0;
  };
  const bool all_are_final = !some(false, false) && !some(true, false);
  if (node.kind == Condition::Kind::negation) return {some(false, false) || some(false, true), all_are_final};
  const bool decisive = node.kind == Condition::Kind::any;
  if (some(decisive, true)) return {decisive, true};
  return {some(decisive, false) == decisive, all_are_final};
}

void Conditions::set_truth(std::vector<Node>& nodes, std::size_t at, Truth truth) {
  for (Truth old; (old = std::exchange(nodes[at].truth, truth)) != truth && at != 0;
       truth = combine(nodes[at])) {
    at = nodes[at].parent;
    --nodes[at].operands.at(position_of(old.holds, old.is_final));
    ++nodes[at].operands.at(position_of(truth.holds, truth.is_final));
  }
}

Conditions::Truth Conditions::add(std::int64_t id, uid_t owner, const Condition& condition) {
  Shared shared{.owner = owner, .footprint = footprint_of(condition)};
  compile(condition, 0, shared.nodes);
  const auto is_gone = [&](const Node& node) {
    return is_test(node.kind) && !arrays_.contains(node.job.number);
  };
  // An awaited job is not cleaned. So one that a stored condition names is gone only if that was met.
  if (std::ranges::any_of(shared.nodes, is_gone)) return {true, true};
  const Truth truth = shared.nodes.front().truth;
  if (truth.holds) return truth;
  shared.nodes.shrink_to_fit();
  for (std::size_t at = 0; at < shared.nodes.size(); ++at) {
    if (is_test(shared.nodes[at].kind)) watchers_.emplace(shared.nodes[at].job, id, at);
  }
  quota_.charge(owner, shared.footprint, 1);
  conditions_.emplace(id, std::move(shared));
  return truth;
}

void Conditions::add_waiter(std::int64_t id, const JobId& waiter) {
  if (const auto found = conditions_.find(id); found != conditions_.end())
    found->second.waiters.insert(waiter);
}

void Conditions::remove_waiter(std::int64_t id, const JobId& waiter) {
  const auto found = conditions_.find(id);
  if (found == conditions_.end()) return;
  found->second.waiters.erase(waiter);
  if (found->second.waiters.empty()) end(id);
}

void Conditions::on_job_changed(const JobId& id, bool array_has_changed) {
  // A condition is judged only when all of its tests have been updated.
  std::map<std::int64_t, Truth> truths_before;
  const auto update = [&](const JobId& job) {
    for (auto at = watchers_.lower_bound({job, INT64_MIN, 0});
         at != watchers_.end() && std::get<0>(*at) == job; ++at) {
      const auto& [named, condition, node] = *at;
      std::vector<Node>& nodes = conditions_.at(condition).nodes;
      const Truth before = nodes.front().truth;
      set_truth(nodes, node, test(nodes[node]));
      if (nodes.front().truth != before) truths_before.try_emplace(condition, before);
    }
  };
  update({id.number, kAnyChange});
  if (id.index != 0) update(id);
  if (array_has_changed) update({id.number});
  for (const auto& [condition, before] : truths_before) {
    const Shared& shared = conditions_.at(condition);
    if (const Truth now = shared.nodes.front().truth; now.holds) {
      end(condition);
    } else if (now != before) {
      to_reconsider.insert(shared.waiters.begin(), shared.waiters.end());
    }
  }
}

void Conditions::end(std::int64_t id) {
  Shared shared = std::move(conditions_.extract(id).mapped());
  for (std::size_t at = 0; at < shared.nodes.size(); ++at) {
    const JobId& job = shared.nodes[at].job;
    if (watchers_.erase({job, id, at}) > 0 && !is_awaited(job.number))
      no_longer_awaited.push_back(job.number);
  }
  quota_.charge(shared.owner, shared.footprint, -1);
  to_reconsider.merge(shared.waiters);
  if (id > 0) ended.push_back(id);
}

JobArray::Wait Conditions::wait_for(std::int64_t id) const {
  const auto found = conditions_.find(id);
  if (found == conditions_.end()) return JobArray::Wait::nothing;
  return found->second.nodes.front().truth.is_final ? JobArray::Wait::for_ever : JobArray::Wait::for_jobs;
}

bool Conditions::is_awaited(std::int64_t number) const {
  const auto first = watchers_.lower_bound({JobId{number, kAnyChange}, INT64_MIN, 0});
  return first != watchers_.end() && std::get<JobId>(*first).number == number;
}

}  // namespace nodeward::dispatcher
