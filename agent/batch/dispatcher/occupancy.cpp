// Counts how much of a host is taken by the jobs on it, and by the jobs that wait for it.
#include "agent/batch/dispatcher/hosts.hpp"
#include "collectors/health/finding.hpp"

namespace nodeward::dispatcher {
namespace {

using config::Resource;

double reserved_now(const protocol::Reservation& reservation, Time started, Time now) {
  if (!reservation.duration) return reservation.amount;
  if (now >= started + *reservation.duration) return 0;
  // Computed in floating point, because a span of centuries would overflow a Duration.
  const double spent = std::max(0.0, std::chrono::duration<double>{now - started} / *reservation.duration);
  return reservation.decays ? reservation.amount * (1 - spent) : reservation.amount;
}

bool is_past(const config::Threshold& threshold, const Resource& resource, const placement::Host& host) {
  if (resource.name == health::kFaultsIndex) return false;  // Host::faults decides
  std::optional<double> value = host.levels[threshold.resource].for_scheduling(resource);
  if (value && threshold.resource <= config::kR15m)
    *value /= std::max(1.0, host.levels[config::kNcpus].measured.value_or(1));
  return !value || (resource.increasing ? *value > threshold.limit : *value < threshold.limit);
}

}  // namespace

std::optional<JobId> HostEntry::holder_of(const protocol::Gpu& gpu) const {
  for (const auto& [id, on_host] : jobs_here) {
    if (std::ranges::count(on_host.share->gpus, gpu.address, &protocol::Gpu::address) > 0) return id;
  }
  return std::nullopt;
}

void Hosts::move_in(const Job& job, const protocol::JobSpec& spec) {
  for (const protocol::Share& share : job.shares) {
    if (const auto host = find(share.host)) entries_[*host].jobs_here[job.id] = {&job, &spec, &share};
  }
  exclusive_units_.insert(job.exclusive_units.begin(), job.exclusive_units.end());
  if (!job.reservations.empty()) reservers_.insert(&job);
  recount_job(job);
}

void Hosts::move_out(const Job& job) {
  for (const protocol::Share& share : job.shares) {
    if (const auto host = find(share.host)) entries_[*host].jobs_here.erase(job.id);
  }
  for (const std::string& unit : job.exclusive_units) exclusive_units_.extract(unit);
  reservers_.erase(&job);
  recount_job(job);
}

void Hosts::recount_job(const Job& job) {
  if (!job.exclusive_units.empty()) return recount_all();
  for (const protocol::Share& share : job.shares) {
    if (const auto host = find(share.host)) recount(*host);
  }
  if (!job.reservations.empty()) recount_pools();
}

void Hosts::recount_all() {
  for (std::size_t host = 0; host < size(); ++host) recount(host);
  recount_pools();
}

void Hosts::reserve_for(const JobOnHost& on_host, const HostEntry& entry, placement::Host& real) const {
  for (const protocol::Reservation& reservation : on_host.job->reservations) {
    const auto at = reservation.host == real.name ? find_resource(cluster_.resources, reservation.resource)
                                                  : std::nullopt;
    if (!at || cluster_.resources[*at].is_shared) continue;
    const double amount = reserved_now(reservation, on_host.job->started, now_.time);
    // What a job already uses is part of the measured value, and must not count twice.
    const auto usage = entry.usage.find(on_host.job->id);
    const double used =
        usage == entry.usage.end() ? 0 : usage->second.use_of(cluster_.resources[*at].name).value_or(0);
    real.levels[*at].reserved += std::max(0.0, amount - used);
    if (*at == config::kMem) real.promised_mb += amount;
    if (*at != config::kMem || !real.cores) continue;
    for (const planner::TaskPlan& task : on_host.share->tasks)
      charge_memory(task, amount / on_host.share->slots, real.cores->state);
  }
}

void Hosts::recount(std::size_t host) {
  HostEntry& entry = entries_[host];
  placement::Host& real = live.hosts[host];
  placement::Host& empty = emptied.hosts[host];
  for (placement::Host* each : {&real, &empty}) {
    each->free = each->slots;
    each->has_jobs = false;
    each->promised_mb = 0;
    each->cores = ideal.hosts[host].cores;
    for (placement::ResourceLevel& level : each->levels) level.reserved = 0;
  }

  for (const auto& [id, on_host] : entry.jobs_here) {
    real.has_jobs = true;
    if (!on_host.job->is_preempted) real.free = std::max(0, real.free - on_host.share->slots);
    if (real.cores) real.cores->state.busy_cpus |= union_of(on_host.share->tasks).held();
    reserve_for(on_host, entry, real);
  }
  for (std::size_t gpu = 0; gpu < std::min(real.gpus.size(), entry.gpus().size()); ++gpu)
    real.gpus[gpu].is_taken = entry.holder_of(entry.gpus()[gpu]).has_value();
  real.status = status_of(entry, real, true);
  empty.status = status_of(entry, empty, false);
  entry.unheld.reset();
  if (entry.held_back.slots == 0 && entry.held_back.amounts.empty()) return;
  entry.unheld = real;
  for (placement::Host* each : {&real, &empty}) {
    each->free = std::max(0, each->free - entry.held_back.slots);
    each->has_jobs |= entry.held_back.slots > 0;
    for (const auto& [resource, amount] : entry.held_back.amounts) {
      each->levels[resource].reserved += amount;
      if (resource == config::kMem) each->promised_mb += amount;
    }
    if (each->cores) each->cores->state.busy_cpus |= entry.held_back.cpus;
  }
}

void Hosts::recount_pools() {
  if (live.pools.empty()) return;
  for (std::size_t at = 0; at < live.pools.size(); ++at) {
    const auto held = held_of_pools_.find(at);
    live.pools[at].level.reserved = emptied.pools[at].level.reserved =
        held == held_of_pools_.end() ? 0 : held->second;
  }
  for (const Job* job : reservers_) {
    for (const protocol::Reservation& reservation : job->reservations) {
      const auto host = find(reservation.host);
      if (!host) continue;
      for (const std::size_t at : live.hosts[*host].pools) {
        if (cluster_.resources[live.pools[at].resource].name == reservation.resource)
          live.pools[at].level.reserved += reserved_now(reservation, job->started, now_.time);
      }
    }
  }
}

bool Hosts::lies_in(const placement::Host& host, std::string_view unit) const {
  for (auto at = host.unit; at; at = live.units[*at].parent) {
    if (live.units[*at].name == unit) return true;
  }
  return false;
}

placement::HostStatus Hosts::status_of(const HostEntry& entry, const placement::Host& host,
                                       bool with_jobs) const {
  const auto is_exclusive = [](const auto& each) {
    return each.second.spec->is_exclusive || each.second.spec->yields;
  };
  const auto is_its_unit = [&](const std::string& unit) { return lies_in(host, unit); };
  const auto is_passed = [&](const config::Threshold& threshold) {
    return is_past(threshold, cluster_.resources[threshold.resource], host);
  };
  if (!entry.is_up) return placement::HostStatus::unavailable;
  if (!entry.record.closes.empty()) return placement::HostStatus::closed_by_administrator;
  if (!entry.settings.dispatch_window.is_open(now_.week_minute)) return placement::HostStatus::outside_window;
  if (with_jobs && (std::ranges::any_of(entry.jobs_here, is_exclusive) ||
                    std::ranges::any_of(exclusive_units_, is_its_unit)))
    return placement::HostStatus::exclusive;
  return !host.faults.empty() || std::ranges::any_of(entry.settings.thresholds, is_passed)
             ? placement::HostStatus::busy
             : placement::HostStatus::ok;
}

void Hosts::hold_back(const placement::Placement& place, Holding holding) {
  const auto keep = [&](std::size_t host, int slots, const planner::Plan& tasks) {
    entries_[host].held_back.slots += slots;
    entries_[host].held_back.cpus |= union_of(tasks).held();
    holding_.insert(host);
    recount(host);
  };
  for (const placement::ReservedAmount& reservation : place.reservations) {
    if (!cluster_.resources[reservation.resource].is_shared)
      entries_[reservation.host].held_back.amounts[reservation.resource] += reservation.amount;
    for (const std::size_t pool : live.hosts[reservation.host].pools) {
      if (live.pools[pool].resource == reservation.resource) held_of_pools_[pool] += reservation.amount;
    }
  }
  recount_pools();
  for (const placement::HostShare& share : place.shares) {
    if (holding == Holding::reservations) {
      keep(share.host, 0, {});
    } else {
      keep(share.host, holding == Holding::whole_hosts ? live.hosts[share.host].slots : share.slots,
           share.tasks);
    }
  }
  for (const std::size_t unit : place.exclusive_units) {
    for (std::size_t host = 0; host < size(); ++host) {
      if (lies_in(live.hosts[host], live.units[unit].name)) keep(host, live.hosts[host].slots, {});
    }
  }
}

placement::Snapshot Hosts::without_held_back() const {
  placement::Snapshot snapshot = live;
  for (const std::size_t host : holding_) snapshot.hosts[host] = unheld(host);
  snapshot.pools = pools_without_held_back();
  return snapshot;
}

std::vector<placement::Pool> Hosts::pools_without_held_back() const {
  std::vector<placement::Pool> pools = live.pools;
  for (const auto& [pool, amount] : held_of_pools_) pools[pool].level.reserved -= amount;
  return pools;
}

void Hosts::release_held_back() {
  if (!std::exchange(held_of_pools_, {}).empty()) recount_pools();
  for (const std::size_t host : std::exchange(holding_, {})) {
    entries_[host].held_back = {};
    recount(host);
  }
}

}  // namespace nodeward::dispatcher
