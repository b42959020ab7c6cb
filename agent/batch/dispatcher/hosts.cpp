#include "agent/batch/dispatcher/hosts.hpp"

#include <cstring>

#include "agent/base/text.hpp"
#include "agent/cores/planner/machine_text.hpp"
#include "collectors/health/finding.hpp"

namespace nodeward::dispatcher {
namespace {

using config::Resource;

void set_value(const Resource& resource, const std::string& text, placement::ResourceLevel& level,
               std::string& into) {
  if (resource.type == Resource::Type::string) into = text;
  if (resource.type != Resource::Type::string) level.measured = parse_number(text);
}

std::shared_ptr<const planner::Machine> machine_of(const protocol::HostFacts& facts) {
  auto machine = planner::decode_machine(facts.machine, "");
  return machine ? std::make_shared<planner::Machine>(std::move(*machine)) : nullptr;
}

// A host that does not report the index takes jobs, unless it is about to.
std::vector<std::string> faults_of(const HostEntry& entry, const placement::Host& host,
                                   std::span<const Resource> resources) {
  const auto index = find_resource(resources, health::kFaultsIndex);
  if (!entry.is_up || !index || !contains(entry.settings.measured, *index)) return {};
  if (const auto count = host.levels[*index].measured; count > 0)
    return entry.load.faults.empty()
               ? std::vector{formatted("an ELIM reports {:g} faults", count.value_or(0))}
               : entry.load.faults;
  return entry.load.checks_health ? std::vector<std::string>{}
                                  : std::vector<std::string>{"its checks have not begun"};
}

void add_gpus(const HostEntry& entry, std::span<const Resource> resources, placement::Host& host) {
  if (!entry.record.facts || !entry.record.facts->gpus || !entry.machine) return;
  for (const protocol::Gpu& gpu : entry.gpus()) {
    const planner::Devices all = entry.machine->devices_of(planner::Device::Kind::gpu);
    const auto device = std::ranges::find(all, gpu.address, &planner::Device::address);
    host.gpus.push_back({device != all.end() ? device->cpus : entry.machine->cpu_ids()});
  }
  for (std::size_t at = config::kBuiltInCount; at < resources.size(); ++at) {
    if (resources[at].counts_gpus) host.levels[at].measured = static_cast<double>(host.gpus.size());
  }
}

}  // namespace

void Hosts::add(HostRecord record) {
  auto machine = record.facts ? machine_of(*record.facts) : nullptr;
  entries_.push_back({.record = std::move(record), .machine = std::move(machine)});
}

std::vector<std::string> Hosts::drop_unknown_hosts() {
  std::vector<std::string> dropped;
  syntax::HostIndex listed;
  for (const std::string& name : cluster_.hosts) listed.set(syntax::HostName{name}, 0);
  std::erase_if(entries_, [&](const HostEntry& entry) {
    const bool is_stray = !entry.is_up && entry.jobs_here.empty() && entry.record.closes.empty() &&
                          !listed.find(syntax::HostName{entry.record.name});
    if (is_stray) dropped.push_back(entry.record.name);
    return is_stray;
  });
  return dropped;
}

void Hosts::rearrange() {
  const auto index_names = [&] {
    names_.clear();
    positions_.clear();
    loose_positions_ = {};
    for (const HostEntry& entry : entries_) {
      positions_.emplace(entry.record.name, names_.size());
      loose_positions_.set(syntax::HostName{entry.record.name}, names_.size());
      names_.push_back(entry.record.name);
    }
  };
  index_names();
  std::map<std::string, std::size_t> ranks;  // the order in the files; other hosts follow, by name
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

  live = placement::outline_of(cluster_);
  live.hosts.resize(size());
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
  if (const auto exact = positions_.find(name); exact != positions_.end()) return exact->second;
  return loose_positions_.find(syntax::HostName{name});
}

void Hosts::set_facts(std::size_t host, protocol::HostFacts facts) {
  HostEntry& entry = entries_[host];
  entry.machine = machine_of(facts);
  entry.record.facts = std::move(facts);
  ++arrangement_;
}

void Hosts::set_load(std::size_t host, std::optional<protocol::Load> load) {
  HostEntry& entry = entries_[host];
  entry.is_up = load.has_value();
  entry.was_lost = !entry.is_up;
  entry.load = std::move(load).value_or(protocol::Load{});
  entry.usage.clear();
  for (const protocol::RunReport& report : std::exchange(entry.load.runs, {})) {
    if (!report.end) entry.usage[report.run.job].add(report.usage);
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
                       .levels = std::vector<placement::ResourceLevel>(resources.size()),
                       .texts = std::vector<std::string>(resources.size()),
                       .pools = settings.pools,
                       .unit = settings.unit};
  made.free = made.slots;
  made.texts[config::kType] = settings.type;
  made.texts[config::kModel] = settings.model;
  made.levels[config::kCpuf].measured = settings.cpu_factor;
  made.levels[config::kServer].measured = settings.slots != 0 ? 1 : 0;  // its CPUs may be unknown yet
  for (std::size_t at = config::kBuiltInCount; at < resources.size(); ++at) {
    if (resources[at].type == Resource::Type::boolean) made.levels[at].measured = 0;
  }
  for (const auto& [at, text] : settings.values)
    set_value(resources[at], text, made.levels[at], made.texts[at]);
  read_load(host, made);
  add_gpus(entry, resources, made);
  made.faults = faults_of(entry, made, resources);

  live.hosts[host] = made;
  for (const auto& [job, usage] : entry.usage) {
    if (auto& available = made.levels[config::kMem].measured) *available += usage.memory_mb.value_or(0);
  }
  made.cores = idle_cores(entry);
  ideal.hosts[host] = made;
  emptied.hosts[host] = std::move(made);
  recount(host);
}

std::optional<placement::Cores> Hosts::idle_cores(const HostEntry& entry) const {
  if (!entry.machine || !entry.settings.has_affinity || !entry.record.facts) return std::nullopt;
  placement::Cores cores{entry.machine, idle_state(*entry.machine), entry.load.claimed_cpus};
  planner::HostState& state = cores.state;
  state.allowed_cpus =
      entry.record.facts->allowed_cpus & entry.settings.cpu_list.value_or(state.allowed_cpus);
  state.allowed_nodes = state.allowed_nodes & entry.record.facts->allowed_nodes;
  state.between_jobs = cluster_.parameters.between_jobs;
  return cores;
}

void Hosts::read_load(std::size_t host, placement::Host& into) {
  const HostEntry& entry = entries_[host];
  const auto position_of = [&](const std::string& name) {
    const auto at = find_resource(cluster_.resources, name);
    return at && (*at < config::kBuiltInCount || contains(entry.settings.measured, *at)) ? at : std::nullopt;
  };
  const protocol::Numbers none;
  for (const protocol::Numbers* numbers :
       {entry.record.facts ? &entry.record.facts->numbers : &none, &entry.load.numbers}) {
    for (const auto& [name, value] : *numbers) {
      if (const auto at = position_of(name)) into.levels[*at].measured = value;
    }
  }
  for (const auto& [name, text] : entry.load.texts) {
    if (const auto at = position_of(name); at >= config::kBuiltInCount) into.texts[*at] = text;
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

}  // namespace nodeward::dispatcher
