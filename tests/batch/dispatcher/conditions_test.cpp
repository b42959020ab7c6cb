#include <random>

#include "agent/batch/dispatcher/jobs.hpp"
#include "tests/support/support.hpp"

namespace nodeward::dispatcher {
namespace {

constexpr int kArrays = 3;
constexpr int kElements = 2;

// The plain meaning, worked out from nothing each time.
bool holds(const Condition& condition, const Jobs& jobs) {
  using enum Condition::Kind;
  const auto operand_holds = [&](const Condition& operand) { return holds(operand, jobs); };
  if (condition.kind == all) return std::ranges::all_of(condition.operands, operand_holds);
  if (condition.kind == any) return std::ranges::any_of(condition.operands, operand_holds);
  if (condition.kind == negation) return !operand_holds(condition.operands.front());
  if (condition.kind >= numdone) {
    const auto count =
        std::ranges::count_if(jobs.array(condition.job.number)->jobs, [&](const auto& element) {
          const Job& job = element.second;
          if (condition.kind == numended) return job.is_finished();
          return job.state == (condition.kind == numdone  ? Job::State::done
                               : condition.kind == numrun ? Job::State::started
                                                          : Job::State::pending);
        });
    return condition.comparison == ">" ? count > condition.number : count == condition.number;
  }
  return std::ranges::all_of(jobs.array(condition.job.number)->jobs, [&](const auto& element) {
    const Job& job = element.second;
    if (condition.job.index != 0 && condition.job.index != job.id.index) return true;
    if (condition.kind == started) return job.state != Job::State::pending;
    if (condition.kind == ended) return job.is_finished();
    return job.state == (condition.kind == done ? Job::State::done : Job::State::exited);
  });
}

std::string random_condition(std::mt19937& chance, int depth) {
  const auto operand = [&] { return random_condition(chance, depth - 1); };
  if (depth > 0 && chance() % 4 == 0) return "!" + operand();
  if (depth > 0 && chance() % 3 != 0)
    return formatted("({} {} {})", operand(), chance() % 2 == 0 ? "&&" : "||", operand());
  if (chance() % 3 == 0) {
    return formatted("{}({}, {} {})", std::array{"numdone", "numended", "numrun", "numpend"}.at(chance() % 4),
                     1 + chance() % kArrays, chance() % 2 == 0 ? ">" : "==", chance() % (kElements + 1));
  }
  const JobId job{static_cast<std::int64_t>(1 + chance() % kArrays),
                  static_cast<int>(chance() % (kElements + 1))};
  return formatted("{}({})", std::array{"done", "ended", "exit", "started"}.at(chance() % 4), to_string(job));
}

TEST(Conditions, AreMetWhenTheirPlainMeaningFirstHolds) {
  for (unsigned seed = 0; seed < 2000; ++seed) {
    std::mt19937 chance{seed};
    Jobs jobs;
    for (int number = 1; number <= kArrays; ++number)
      jobs.add({.number = number, .spec = {.array = {{1, kElements}}}}, {}, {});
    const std::string text = random_condition(chance, 3);
    const Condition condition = must(parse_condition(to_string(must(parse_condition(text)))));
    bool has_held = jobs.conditions.add(9, 0, condition).holds;
    bool is_hopeless = false;
    ASSERT_EQ(has_held, holds(condition, jobs)) << text;
    for (int step = 0; step < 30; ++step) {
      jobs.change(
          {static_cast<std::int64_t>(1 + chance() % kArrays), static_cast<int>(1 + chance() % kElements)},
          [&](Job& job) {
            if (job.is_finished()) return;
            job.state = job.state == Job::State::pending ? Job::State::started
                                                         : static_cast<Job::State>(chance() % 4);
          });
      has_held |= holds(condition, jobs);
      is_hopeless |= jobs.conditions.wait_for(9) == JobArray::Wait::for_ever;
      ASSERT_EQ(jobs.conditions.wait_for(9) == JobArray::Wait::nothing, has_held) << text;
      ASSERT_FALSE(is_hopeless && has_held) << text;
    }
  }
}

}  // namespace
}  // namespace nodeward::dispatcher
