// The hosts, and the snapshots of them that placement sees. A host's figures are never adjusted. They are
// counted again from the jobs on it, so they cannot drift. Pure.
#pragma once

#include <map>
#include <set>

#include "agent/batch/dispatcher/records.hpp"
#include "agent/batch/placement/place.hpp"

namespace nodeward::dispatcher {

struct ClockReading {
  Time time;
  int week_minute = 0;  // local time, for dispatch windows
};

struct JobOnHost {
  const Job* job = nullptr;
  const protocol::JobSpec* spec = nullptr;
  const protocol::Share* share = nullptr;
};

// The part of a host that is kept free for a job that is waiting.
struct HeldBack {
  int slots = 0;
  IdSet cpus;
  std::map<std::size_t, double> amounts;  // by resource
};

// What is held back. Each includes those before it.
enum class Holding { reservations, slots, whole_hosts };

struct HostEntry {
  HostRecord record;
  config::HostSettings settings;
  std::shared_ptr<const planner::Machine> machine;
  bool is_up = false;
  bool was_lost = false;  // false while the host has only not yet joined since the dispatcher started
  protocol::Load load;
  std::map<JobId, protocol::Usage> usage;  // of each job, on this host
  std::map<JobId, JobOnHost> jobs_here;
  HeldBack held_back;
  std::optional<placement::Host> unheld;  // the host as it would be without `held_back`

  // In the order of placement::Host::gpus.
  [[nodiscard]] std::span<const protocol::Gpu> gpus() const {
    return record.facts && record.facts->gpus ? *record.facts->gpus : std::span<const protocol::Gpu>{};
  }
  [[nodiscard]] std::optional<JobId> holder_of(const protocol::Gpu& gpu) const;
};

class Hosts {
 public:
  Hosts(const config::Cluster& cluster, const ClockReading& now) : cluster_(cluster), now_(now) {}

  // Call after the configuration or the set of hosts has changed. Every host's position may change.
  void rearrange();
  // Changes with each rearrange().
  [[nodiscard]] std::uint64_t arrangement() const { return arrangement_; }
  void add(HostRecord record);
  // Drops the hosts that no file names, that are down and that nothing refers to. Call rearrange() next.
  std::vector<std::string> drop_unknown_hosts();

  [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const;
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  const HostEntry& operator[](std::size_t host) const { return entries_[host]; }
  HostRecord& record(std::size_t host) { return entries_[host].record; }

  void set_facts(std::size_t host, protocol::HostFacts facts);
  // Empty: the host is down.
  void set_load(std::size_t host, std::optional<protocol::Load> load);
  void move_in(const Job& job, const protocol::JobSpec& spec);
  void move_out(const Job& job);
  void recount(std::size_t host);
  void recount_all();

  // Keeps this place free for a waiting job, until release_held_back().
  void hold_back(const placement::Placement& place, Holding holding);
  [[nodiscard]] bool holds_slots_back() const {
    return std::ranges::any_of(holding_,
                               [&](std::size_t host) { return entries_[host].held_back.slots > 0; });
  }
  void release_held_back();
  [[nodiscard]] const placement::Host& unheld(std::size_t host) const {
    const std::optional<placement::Host>& differing = entries_[host].unheld;
    return differing ? *differing : live.hosts[host];
  }

  [[nodiscard]] placement::Snapshot without_held_back() const;
  [[nodiscard]] std::vector<placement::Pool> pools_without_held_back() const;

  placement::Snapshot live;     // may be altered for a trial, and put back by recount()
  placement::Snapshot emptied;  // as if every job had ended
  placement::Snapshot ideal;    // as `emptied`, and as if every host were up and open

 private:
  void describe(std::size_t host);
  void read_load(std::size_t host, placement::Host& into);
  [[nodiscard]] std::optional<placement::Cores> idle_cores(const HostEntry& entry) const;
  void reserve_for(const JobOnHost& on_host, const HostEntry& entry, placement::Host& real) const;
  void recount_job(const Job& job);
  void recount_pools();
  [[nodiscard]] placement::HostStatus status_of(const HostEntry& entry, const placement::Host& host,
                                                bool with_jobs) const;
  [[nodiscard]] bool lies_in(const placement::Host& host, std::string_view unit) const;

  const config::Cluster& cluster_;
  const ClockReading& now_;
  std::vector<HostEntry> entries_;
  std::vector<std::string> names_;
  std::map<std::string, std::size_t, std::less<>> positions_;
  syntax::HostIndex loose_positions_;  // whatever the letter case and the domain
  std::uint64_t arrangement_ = 0;
  std::multiset<std::string> exclusive_units_;
  std::set<const Job*> reservers_;
  std::map<std::size_t, std::size_t> pool_reporters_;
  std::set<std::size_t> holding_;
  std::map<std::size_t, double> held_of_pools_;
};

}  // namespace nodeward::dispatcher
