// bsub -w: conditions on other jobs. Pure.
#pragma once

#include <functional>

#include "agent/batch/dispatcher/records.hpp"

namespace nodeward::dispatcher {

struct Condition {
  enum class Kind { all, any, negation, done, ended, exit, started };

  Kind kind = Kind::all;
  std::vector<Condition> operands;
  JobId job;
  std::string comparison;  // of exit(ID, > 2); empty for any failure
  int exit_code = 0;

  [[nodiscard]] bool accepts_exit_code(int code) const;
  void collect_jobs(std::vector<JobId>& ids) const;
};

// Gives the jobs that a word of the text means: an id, or a name.
using JobFinder = std::function<Result<std::vector<JobId>>(std::string_view word, bool is_quoted)>;

Result<Condition> parse_condition(std::string_view text, const JobFinder& find);
// With ids only.
std::string to_string(const Condition& condition);

struct Truth {
  bool holds = false;
  bool is_final = false;
};
Truth evaluate(const Condition& condition, const std::function<Truth(const Condition& test)>& test);

}  // namespace nodeward::dispatcher
