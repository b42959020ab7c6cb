// The text of bsub -w: a condition on other jobs. Pure.
#pragma once

#include <functional>

#include "agent/batch/dispatcher/records.hpp"

namespace nodeward::dispatcher {

inline constexpr std::size_t kMaxTests = 10'000;

// The index in ID[*]: for each element of the waiting array, the element at the same position.
inline constexpr int kSameElement = -1;

struct Condition {
  enum class Kind {
    all,
    any,
    negation,
    done,
    ended,
    exit,
    started,
    numdone,
    numended,
    numexit,
    numstart,
    numrun,
    numpend,
    numhold
  };

  Kind kind = Kind::all;
  std::vector<Condition> operands;
  JobId job;
  std::string comparison;  // of exit(ID, > 2) or numdone(ID, > 2); empty for any failure, or for all elements
  int number = 0;

  [[nodiscard]] std::size_t part_count() const;  // of tests and operators
  // Whether `is_it` holds for any of its tests and operators.
  [[nodiscard]] bool has(const std::function<bool(const Condition&)>& is_it) const;
};

// Gives the jobs that a word of the text means: an id, or a name.
using JobFinder = std::function<Result<std::vector<JobId>>(std::string_view word, bool is_quoted)>;

Result<Condition> parse_condition(std::string_view text, const JobFinder& find);
// For a text that to_string() has made.
Result<Condition> parse_condition(std::string_view text);
// "12", "12[3]" or "12[*]".
Result<JobId> parse_named_job(std::string_view word);
// With ids only.
std::string to_string(const Condition& condition);

}  // namespace nodeward::dispatcher
