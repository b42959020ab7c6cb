#include "agent/batch/dispatcher/job_dependency.hpp"

namespace nodeward::dispatcher {
namespace {

constexpr std::size_t kDependenciesRemembered = 32;
// Tests and operators, over all the elements of an array that waits with [*].
constexpr std::size_t kMaxElementParts = 100'000;

// The dependency of an earlier job, if it is written the same and means the same jobs.
const ResolvedDependency* find_same_dependency(Core& core, uid_t owner, const std::string& text) {
  const auto recent = std::ranges::find_if(core.recent_dependencies, [&](const ResolvedDependency& each) {
    return each.owner == owner && each.text == text;
  });
  if (recent == core.recent_dependencies.end()) return nullptr;
  const std::int64_t id = recent->condition_id;
  const bool is_usable = id == 0 ? core.jobs.array(recent->oldest_job) != nullptr
                                 : core.jobs.conditions.wait_for(id) != JobArray::Wait::nothing;
  if (is_usable && is_still_valid(core.jobs, *recent)) return &*recent;
  core.recent_dependencies.erase(recent);
  return nullptr;
}

Result<> check_elements(const Core& core, const Condition& condition, const protocol::JobSpec& spec,
                        std::size_t job_count) {
  const auto has_other_size = [&](const Condition& part) {
    return part.job.index == kSameElement && core.jobs.array(part.job.number)->jobs.size() != job_count;
  };
  if (spec.array.empty() || condition.has(has_other_size))
    return fail("A dependency with [*] needs two arrays with the same number of elements");
  // Whether an element's condition has once been met is not stored, so it must stay true.
  const auto can_cease = [](const Condition& part) {
    return part.kind == Condition::Kind::negation || part.kind >= Condition::Kind::numdone;
  };
  if (condition.has(can_cease)) return fail("A dependency with [*] cannot have `!` or a count");
  if (condition.part_count() * job_count > kMaxElementParts)
    return fail("A dependency with [*] may have {} tests and operators over all elements", kMaxElementParts);
  return Ok{};
}

}  // namespace

Result<NewDependency> NewDependency::find(Core& core, const protocol::Submission& submission,
                                          std::size_t job_count) {
  NewDependency found;
  found.resolved_ = {submission.owner.account.uid, submission.spec.dependency};
  if (submission.spec.dependency.empty()) return found;
  if (const auto* same = find_same_dependency(core, found.resolved_.owner, found.resolved_.text)) {
    found.resolved_ = *same;
    return found;
  }
  const Condition& condition = found.condition_.emplace(NW_TRY(resolve(core.jobs, found.resolved_)));
  found.is_for_each_element_ =
      condition.has([](const Condition& part) { return part.job.index == kSameElement; });
  if (found.is_for_each_element_) NW_TRY(check_elements(core, condition, submission.spec, job_count));
  found.footprint_.add(footprint_of(condition), found.is_for_each_element_ ? static_cast<int>(job_count) : 1);
  return found;
}

void NewDependency::attach(Core& core, protocol::Submission& submission) && {
  if (condition_) {
    const Conditions::Truth truth =
        is_for_each_element_ ? Conditions::Truth{}
                             : core.jobs.conditions.add(submission.number, resolved_.owner, *condition_);
    const std::string text = truth.holds ? "" : to_string(*condition_);
    resolved_.condition_id = truth.holds ? 0 : submission.number;
    if (is_for_each_element_) {
      submission.element_condition = text;
    } else if (!truth.holds || truth.is_final) {
      if (!truth.holds) core.changed.conditions.push_back({submission.number, text});
      core.recent_dependencies.push_front(resolved_);
      if (core.recent_dependencies.size() > kDependenciesRemembered) core.recent_dependencies.pop_back();
    }
  }
  submission.condition_id = resolved_.condition_id;
  core.jobs.conditions.add_waiter(submission.condition_id, {submission.number});
}

}  // namespace nodeward::dispatcher
