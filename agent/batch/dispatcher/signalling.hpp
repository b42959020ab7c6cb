// bkill, bstop and bresume, in steps. Pure.
#pragma once

#include "agent/batch/dispatcher/filter.hpp"

namespace nodeward::dispatcher {

class Signalling {
 public:
  static Result<Signalling> start(const Core& core, const protocol::Caller& caller,
                                  protocol::SignalJobs request);
  // Empty until the last step. Once begun, it must be taken to its end.
  std::optional<Result<protocol::Outcomes>> advance(Core& core, const HasTime& has_time);

 private:
  Signalling(JobScan scan, protocol::Caller caller, protocol::SignalJobs request)
      : scan_(std::move(scan)), caller_(std::move(caller)), request_(std::move(request)) {}

  void signal(Core& core, const Job& job);
  [[nodiscard]] Result<protocol::Outcomes> outcomes() const;

  JobScan scan_;
  protocol::Caller caller_;
  protocol::SignalJobs request_;
  std::int64_t latest_ = 0;  // for `only_latest`
  // For each id that was given, or else for each array: success if any of its jobs was signalled.
  std::map<JobId, std::optional<Result<std::string_view>>> results_;
  std::optional<std::multiset<std::optional<uid_t>>::iterator> pause_;
};

}  // namespace nodeward::dispatcher
