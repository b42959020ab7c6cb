#include "agent/dispatcher/hosts.hpp"

#include <cstring>

#include "agent/base/clock.hpp"
#include "agent/base/text.hpp"
#include "agent/binding/topology_cache.hpp"
#include "agent/syntax/host_pattern.hpp"

namespace nodeward::dispatcher {
namespace {

using config::Resource;

double reserved_now(const wire::Hold& hold, Time started, Time now) {
  if (!hold.duration) return hold.amount;
  if (now >= started + *hold.duration) return 0;
  const double spent = std::max(0.0, to_seconds(now - started) / to_seconds(*hold.duration));
  return hold.decays ? hold.amount * (1 - spent) : hold.amount;
}

void set_value(const Resource& resource, const std::string& text, placement::Level& level,
               std::string& into) {
  if (resource.type == Resource::Type::string) into = text;
  if (resource.type != Resource::Type::string) level.measured = parse_number(text);
}

std::shared_ptr<const affinity::Machine> machine_of(const wire::HostFacts& facts) {
  auto machine = binding::decode_machine(facts.machine, "");
  return machine ? std::make_shared<affinity::Machine>(std::move(*machine)) : nullptr;
}

std::optional<placement::Cores> cores_of(const HostEntry& entry, resreq::Distribution between_jobs) {
  if (!entry.machine || !entry.settings.has_affinity || !entry.record.facts) return std::nullopt;
  placement::Cores cores{entry.machine, idle_state(*entry.machine), entry.load.claimed_cpus};
  affinity::HostState& state = cores.state;
  state.allowed_cpus =
      entry.record.facts->allowed_cpus & entry.settings.cpu_list.value_or(state.allowed_cpus);
  state.allowed_nodes = state.allowed_nodes & entry.record.facts->allowed_nodes;
  state.between_jobs = between_jobs;
  return cores;
}

// A job's memory is spread evenly over its tasks, and a task's over its nodes.
void charge_nodes(const wire::Share& share, double mb, affinity::HostState& state) {
  for (const affinity::TaskPlan& task : share.tasks) {
    const std::vector<int> nodes = task.nodes.ids();
    for (const int node : nodes) {
      if (const auto known = state.available_mb.find(node); known != state.available_mb.end())
        known->second = std::max(0.0, known->second - mb / share.slots / static_cast<double>(nodes.size()));
    }
  }
}

bool is_past(const config::Threshold& threshold, const Resource& resource, const placement::Host& host) {
  std::optional<double> value = host.levels[threshold.resource].for_scheduling(resource);
  if (value && threshold.resource <= config::kR15m)
    *value /= std::max(1.0, host.levels[config::kNcpus].measured.value_or(1));
  return !value || (resource.increasing ? *value > threshold.limit : *value < threshold.limit);
}

}  // namespace

void Hosts::add(HostRecord record) {
  auto machine = record.facts ? machine_of(*record.facts) : nullptr;
  entries_.push_back({.record = std::move(record), .machine = std::move(machine)});
}

std::vector<std::string> Hosts::drop_strays() {
  std::vector<std::string> dropped;
  std::erase_if(entries_, [&](const HostEntry& entry) {
    const auto is_it = [&](const std::string& listed) {
      return syntax::same_host(listed, entry.record.name);
    };
    const bool is_stray = !entry.is_up && entry.tenants.empty() && entry.record.closes.empty() &&
                          std::ranges::none_of(cluster_.hosts, is_it);
    if (is_stray) dropped.push_back(entry.record.name);
    return is_stray;
  });
  return dropped;
}

void Hosts::rearrange() {
  const auto index_names = [&] {
    names_.clear();
    places_.clear();
    for (const HostEntry& entry : entries_) {
      places_.emplace(entry.record.name, names_.size());
      names_.push_back(entry.record.name);
    }
  };
  index_names();
  std::map<std::string, std::size_t> ranks;  // in the files; other hosts follow by name
  for (const std::string& listed : cluster_.hosts) {
    const auto host = find(listed);
    if (ranks.emplace(host ? names_[*host] : listed, ranks.size()).second && !host) add({.name = listed});
  }
  std::ranges::sort(entries_, [&](const HostEntry& a, const HostEntry& b) {
    const auto rank = [&](const HostEntry& entry) {
      const auto found = ranks.find(entry.record.name);
      return found == ranks.end() ? ranks.size() : found->second;
    };
    return rank(a) != rank(b) ? rank(a) < rank(b)
                              : ::strverscmp(a.record.name.c_str(), b.record.name.c_str()) < 0;
  });
  index_names();

  live = {.resources = cluster_.resources,
          .hosts = std::vector<placement::Host>(size()),
          .unit_types = cluster_.unit_types,
          .default_unit_level = cluster_.default_unit_level,
          .size_unit = cluster_.parameters.size_unit.value_or('M'),
          .reserves_per_task = cluster_.parameters.reserves_per_task};
  for (const config::ComputeUnit& unit : cluster_.units)
    live.units.push_back({unit.name, unit.level, unit.parent});
  for (const config::Pool& pool : cluster_.pools) {
    placement::Pool& made = live.pools.emplace_back(placement::Pool{.resource = pool.resource});
    if (pool.value) set_value(cluster_.resources[pool.resource], *pool.value, made.level, made.text);
  }
  ideal = emptied = live;
  pool_reporters_.clear();
  holding_.clear();
  held_of_pools_.clear();
  for (std::size_t host = 0; host < size(); ++host) {
    entries_[host].settings = cluster_.settings_of(names_[host]);
    entries_[host].held_back = {};
    describe(host);
  }
  recount_pools();
  ++arrangement_;
}

std::optional<std::size_t> Hosts::find(std::string_view name) const {
  if (const auto exact = places_.find(name); exact != places_.end()) return exact->second;
  const auto alike =
      std::ranges::find_if(names_, [&](const auto& each) { return syntax::same_host(each, name); });
  return alike == names_.end() ? std::nullopt
                               : std::optional{static_cast<std::size_t>(alike - names_.begin())};
}

void Hosts::set_facts(std::size_t host, wire::HostFacts facts) {
  HostEntry& entry = entries_[host];
  entry.machine = machine_of(facts);
  entry.record.facts = std::move(facts);
  ++arrangement_;
}

void Hosts::set_load(std::size_t host, std::optional<wire::Load> load) {
  HostEntry& entry = entries_[host];
  entry.is_up = load.has_value();
  entry.was_lost = !entry.is_up;
  entry.load = std::move(load).value_or(wire::Load{});
  entry.used_mb.clear();
  for (const wire::RunReport& report : std::exchange(entry.load.runs, {})) {
    if (!report.end) entry.used_mb[report.run.job] += report.usage.memory_mb.value_or(0);
  }
  describe(host);
  recount_pools();
}

void Hosts::describe(std::size_t host) {
  const HostEntry& entry = entries_[host];
  const config::HostSettings& settings = entry.settings;
  const std::vector<Resource>& resources = cluster_.resources;
  const auto cpus = entry.record.facts ? entry.record.facts->allowed_cpus.ids().size() : 0;
  placement::Host made{.name = entry.record.name,
                       .slots = settings.slots.value_or(static_cast<int>(cpus)),
                       .levels = std::vector<placement::Level>(resources.size()),
                       .texts = std::vector<std::string>(resources.size()),
                       .pools = settings.pools,
                       .unit = settings.unit,
                       .cores = cores_of(entry, cluster_.parameters.between_jobs)};
  made.free = made.slots;
  made.texts[config::kType] = settings.type;
  made.texts[config::kModel] = settings.model;
  made.levels[config::kCpuf].measured = settings.cpu_factor;
  made.levels[config::kServer].measured = made.slots > 0 ? 1 : 0;
  for (std::size_t at = config::kBuiltInCount; at < resources.size(); ++at) {
    if (resources[at].type == Resource::Type::boolean) made.levels[at].measured = 0;
  }
  for (const auto& [at, text] : settings.values)
    set_value(resources[at], text, made.levels[at], made.texts[at]);
  read_load(host, made);

  live.hosts[host] = made;
  for (const auto& [job, mb] : entry.used_mb) {
    if (auto& available = made.levels[config::kMem].measured) *available += mb;
  }
  ideal.hosts[host] = made;
  emptied.hosts[host] = std::move(made);
  recount(host);
}

void Hosts::read_load(std::size_t host, placement::Host& into) {
  const HostEntry& entry = entries_[host];
  const auto place_of = [&](const std::string& name) {
    const auto at = find_resource(cluster_.resources, name);
    return at && (*at < config::kBuiltInCount || contains(entry.settings.measured, *at)) ? at : std::nullopt;
  };
  const wire::Numbers none;
  for (const wire::Numbers* numbers :
       {entry.record.facts ? &entry.record.facts->numbers : &none, &entry.load.numbers}) {
    for (const auto& [name, value] : *numbers) {
      if (const auto at = place_of(name)) into.levels[*at].measured = value;
    }
  }
  for (const auto& [name, text] : entry.load.texts) {
    if (const auto at = place_of(name); at >= config::kBuiltInCount) into.texts[*at] = text;
  }
  // A pool has the value of whichever of its hosts reported last, until that host withdraws it.
  for (const std::size_t pool : into.pools) {
    const std::size_t at = cluster_.pools[pool].resource;
    const placement::Pool reported{at, std::exchange(into.levels[at], {}), std::exchange(into.texts[at], {})};
    const auto reporter = pool_reporters_.find(pool);
    const bool has_value = reported.level.measured || !reported.text.empty();
    if (cluster_.pools[pool].value ||
        (!has_value && (reporter == pool_reporters_.end() || reporter->second != host)))
      continue;
    pool_reporters_[pool] = host;
    live.pools[pool] = emptied.pools[pool] = reported;
  }
}

void Hosts::move_in(const Job& job, const wire::JobSpec& spec) {
  for (const wire::Share& share : job.shares) {
    if (const auto host = find(share.host)) entries_[*host].tenants[job.id] = {&job, &spec, &share};
  }
  exclusive_units_.insert(job.exclusive_units.begin(), job.exclusive_units.end());
  if (!job.holds.empty()) reservers_.insert(&job);
  recount_job(job);
}

void Hosts::move_out(const Job& job) {
  for (const wire::Share& share : job.shares) {
    if (const auto host = find(share.host)) entries_[*host].tenants.erase(job.id);
  }
  for (const std::string& unit : job.exclusive_units) exclusive_units_.extract(unit);
  reservers_.erase(&job);
  recount_job(job);
}

void Hosts::recount_job(const Job& job) {
  if (!job.exclusive_units.empty()) return recount_all();
  for (const wire::Share& share : job.shares) {
    if (const auto host = find(share.host)) recount(*host);
  }
  if (!job.holds.empty()) recount_pools();
}

void Hosts::recount_all() {
  for (std::size_t host = 0; host < size(); ++host) recount(host);
  recount_pools();
}

void Hosts::recount(std::size_t host) {
  HostEntry& entry = entries_[host];
  placement::Host& real = live.hosts[host];
  placement::Host& empty = emptied.hosts[host];
  for (placement::Host* each : {&real, &empty}) {
    each->free = each->slots;
    each->has_jobs = false;
    each->promised_mb = 0;
    each->cores = cores_of(entry, cluster_.parameters.between_jobs);
    for (placement::Level& level : each->levels) level.reserved = 0;
  }

  for (const auto& [id, tenant] : entry.tenants) {
    real.has_jobs = true;
    if (!tenant.job->is_preempted) real.free = std::max(0, real.free - tenant.share->slots);
    if (real.cores) real.cores->state.busy_cpus |= union_of(tenant.share->tasks).held();
    for (const wire::Hold& hold : tenant.job->holds) {
      const auto at =
          hold.host == real.name ? find_resource(cluster_.resources, hold.resource) : std::nullopt;
      if (!at || cluster_.resources[*at].is_shared) continue;
      const double amount = reserved_now(hold, tenant.job->started, now_.time);
      // What a job already uses is gone from the measured memory, and must not count twice.
      const auto used = *at == config::kMem ? entry.used_mb.find(id) : entry.used_mb.end();
      real.levels[*at].reserved += std::max(0.0, amount - (used == entry.used_mb.end() ? 0 : used->second));
      if (*at == config::kMem) real.promised_mb += amount;
      if (*at == config::kMem && real.cores) charge_nodes(*tenant.share, amount, real.cores->state);
    }
  }
  real.status = status_of(entry, real, true);
  empty.status = status_of(entry, empty, false);
  entry.unheld.reset();
  if (entry.held_back.slots == 0) return;
  entry.unheld = real;
  for (placement::Host* each : {&real, &empty}) {
    each->free = std::max(0, each->free - entry.held_back.slots);
    each->has_jobs = true;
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
    for (const wire::Hold& hold : job->holds) {
      const auto host = find(hold.host);
      if (!host) continue;
      for (const std::size_t at : live.hosts[*host].pools) {
        if (cluster_.resources[live.pools[at].resource].name == hold.resource)
          live.pools[at].level.reserved += reserved_now(hold, job->started, now_.time);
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

std::string Hosts::status_of(const HostEntry& entry, const placement::Host& host, bool with_jobs) const {
  const auto is_exclusive = [](const auto& each) {
    return each.second.spec->is_exclusive || each.second.spec->yields;
  };
  const auto is_its_unit = [&](const std::string& unit) { return lies_in(host, unit); };
  const auto is_passed = [&](const config::Threshold& threshold) {
    return is_past(threshold, cluster_.resources[threshold.resource], host);
  };
  if (!entry.is_up) return "unavail";
  if (!entry.record.closes.empty()) return "closed_Adm";
  if (!entry.settings.dispatch_window.is_open(now_.week_minute)) return "closed_Wind";
  if (with_jobs && (std::ranges::any_of(entry.tenants, is_exclusive) ||
                    std::ranges::any_of(exclusive_units_, is_its_unit)))
    return "closed_Excl";
  return std::ranges::any_of(entry.settings.thresholds, is_passed) ? "closed_Busy"
                                                                   : std::string{placement::kOk};
}

void Hosts::hold_back(const placement::Placement& place, bool whole_hosts) {
  const auto keep = [&](std::size_t host, int slots, const affinity::Plan& tasks) {
    entries_[host].held_back.slots += slots;
    entries_[host].held_back.cpus |= union_of(tasks).held();
    holding_.insert(host);
    recount(host);
  };
  for (const placement::Hold& hold : place.holds) {
    if (!cluster_.resources[hold.resource].is_shared)
      entries_[hold.host].held_back.amounts[hold.resource] += hold.amount;
    for (const std::size_t pool : live.hosts[hold.host].pools) {
      if (live.pools[pool].resource == hold.resource) held_of_pools_[pool] += hold.amount;
    }
  }
  recount_pools();
  for (const placement::Share& share : place.shares)
    keep(share.host, whole_hosts ? live.hosts[share.host].slots : share.slots, share.tasks);
  for (const std::size_t unit : place.exclusive_units) {
    for (std::size_t host = 0; host < size(); ++host) {
      if (lies_in(live.hosts[host], live.units[unit].name)) keep(host, live.hosts[host].slots, {});
    }
  }
}

placement::Snapshot Hosts::without_held_back() const {
  placement::Snapshot snapshot = live;
  for (const std::size_t host : holding_) snapshot.hosts[host] = unheld(host);
  for (const auto& [pool, amount] : held_of_pools_) snapshot.pools[pool].level.reserved -= amount;
  return snapshot;
}

void Hosts::release_held_back() {
  if (!std::exchange(held_of_pools_, {}).empty()) recount_pools();
  for (const std::size_t host : std::exchange(holding_, {})) {
    entries_[host].held_back = {};
    recount(host);
  }
}

}  // namespace nodeward::dispatcher
