// What a new job waits for. Pure.
#pragma once

#include "agent/batch/dispatcher/core.hpp"

namespace nodeward::dispatcher {

class NewDependency {
 public:
  // Checks the submission's dependency, and keeps nothing of it yet. `job_count` is the size of its array.
  static Result<NewDependency> find(Core& core, const protocol::Submission& submission,
                                    std::size_t job_count);

  [[nodiscard]] const Footprint& footprint() const { return footprint_; }
  // Makes the submission wait, and records in it what for.
  void attach(Core& core, protocol::Submission& submission) &&;

 private:
  ResolvedDependency resolved_;
  std::optional<Condition> condition_;  // empty: there is none, or an earlier job has the same
  bool is_for_each_element_ = false;
  Footprint footprint_;
};

}  // namespace nodeward::dispatcher
