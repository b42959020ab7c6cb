// The daemon's side of the job accounts: when to sample, and when to write.
#pragma once

#include <sys/epoll.h>

#include "agent/node/job_lookout.hpp"
#include "agent/node/loop.hpp"
#include "collectors/accounts/accountant.hpp"
#include "collectors/accounts/store.hpp"
#include "collectors/jobs/disk_use.hpp"

namespace nodeward::node {

// How long to pause after a sample of that cost: at most 0.15% of a CPU, or 0.8% where samples would be too
// rare. Pure.
Duration pause_after(Duration cost);

class JobAccounts {
 public:
  using Faults = std::function<std::optional<std::vector<health::Finding>>()>;

  JobAccounts(const std::string& directory, const settings::CollectorSettings& settings,
              const std::string& host, std::optional<uid_t> only_user, Faults faults);
  JobAccounts(const JobAccounts&) = delete;
  JobAccounts& operator=(const JobAccounts&) = delete;
  // Writes the accounts of the running jobs.
  ~JobAccounts();

  void change_settings(const settings::CollectorSettings& settings);
  // While there are no jobs, it has no timer. Call this every few seconds, when the daemon is awake anyway.
  void look_for_jobs();
  void sample();

  [[nodiscard]] Duration pause() const { return pause_after(accountant_.cost()); }
  [[nodiscard]] const accounts::Accountant& accountant() const { return accountant_; }
  // Each job's mean since the last call.
  jobs::DiskUses take_disk_uses();

 private:
  void save(const accounts::Account& account);
  void save_running(const std::function<bool(const accounts::Account&)>& is_wanted);
  void add_disk_uses();
  void listen();
  void answer_requests();

  accounts::AccountStore store_;
  Faults faults_;
  accounts::Accountant accountant_;
  std::map<std::pair<std::string, std::int64_t>, double>
      saved_;  // by job and start: its age when it was last written
  jobs::DiskUses disk_uses_;
  Duration disk_uses_time_{};
  TimePoint last_sample_;
  TimePoint next_expiry_;
  JobLookout lookout_;
  Fd socket_;
  Source requests_;
  Source requests_pause_ = Source::timer([this] { requests_.set_events(EPOLLIN); });
  Source timer_ = Source::timer([this] { sample(); });
};

}  // namespace nodeward::node
