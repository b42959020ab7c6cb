// Keeps an account of each job on this node. The daemon and `nodeward why -- COMMAND` both use it. It owns no
// loop.
#pragma once

#include <functional>

#include "collectors/accounts/causes.hpp"
#include "collectors/accounts/far_memory.hpp"
#include "collectors/health/watch.hpp"

namespace nodeward::accounts {

class Accountant {
 public:
  struct Options {
    std::string host;
    std::string own_job;  // if not empty, only our descendants are followed, under this name
    std::optional<uid_t> only_user;
    // The account that an earlier daemon has begun for a job that is already running.
    std::function<std::optional<Account>(const std::string& job, uid_t user)> find_earlier;
  };

  Accountant(const settings::CollectorSettings& settings, Options options);

  // Ends an interval. Returns the accounts of the jobs that have ended. Without `faults`, it checks the
  // node's health itself while there are jobs.
  std::vector<Account> sample(const std::optional<std::vector<health::Finding>>& faults = {});
  void change_settings(const settings::CollectorSettings& settings);

  [[nodiscard]] std::vector<const Account*> running() const;
  // The CPU time of a sample, lately, with that of its child processes.
  [[nodiscard]] Duration cost() const { return cost_; }

  // As of the last sample.
  [[nodiscard]] const jobs::JobTable& table() const { return table_; }
  [[nodiscard]] const jobs::Monitor& monitor() const { return *monitor_; }
  [[nodiscard]] const jobs::Shares& shares() const { return shares_; }
  const collectors::DiskLoad& disks() { return collectors_.use<collectors::DiskLoad>(); }

 private:
  // Anybody can give a process the variables of another's job, so the user is a part of its name.
  using Key = std::pair<std::string, uid_t>;
  using Processes = std::vector<const jobs::Process*>;
  struct Followed {
    Account account;
    double start_uptime = 0;
    Stopwatch stopwatch;
    CauseMemory memory;
    std::vector<std::pair<pid_t, std::uint64_t>> processes;  // at the last sample, with their start times
    IdSet cpus_in_use;                                       // since its pages were last looked at
    double pages_seen_at = 0;                                // its age then
    double far_percent = 0;
  };

  [[nodiscard]] std::map<Key, Processes> group_processes() const;
  [[nodiscard]] bool goes_on(const Followed& job) const;
  [[nodiscard]] Followed begin(const Key& key, const Processes& processes, double uptime) const;
  void count(Followed& job, const Stopwatch::Look& look, Causes& causes,
             const std::vector<health::Finding>& faults);
  Part judge_waits_for_pages();
  std::vector<health::Finding> check_health();
  void look_at_pages(const std::map<Key, Processes>& groups);

  Options options_;
  std::string boot_id_;
  double start_uptime_;
  collectors::CollectorSet collectors_;
  jobs::JobTable table_;
  std::unique_ptr<jobs::Monitor> monitor_;
  jobs::Shares shares_;
  std::map<Key, Followed> followed_;
  std::optional<health::Watch> health_;
  FarMemory far_memory_{""};
  TimePoint next_look_at_pages_;
  collectors::KernelFile vmstat_;
  std::optional<double> pages_read_back_;
  Duration cost_{};
};

}  // namespace nodeward::accounts
