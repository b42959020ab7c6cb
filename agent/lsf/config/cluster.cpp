#include "agent/lsf/config/cluster.hpp"

#include "agent/base/text.hpp"

namespace nodeward::config {
namespace {

std::optional<std::size_t> find_batch_row(const HostRules& rules, const syntax::HostName& host,
                                          const HostSettings& settings) {
  if (const auto row = rules.row_of_host.find(host)) return row;
  const auto holder = std::find_if(rules.row_of_set.rbegin(), rules.row_of_set.rend(),
                                   [&](const auto& each) { return each.first->has(host); });
  if (holder != rules.row_of_set.rend()) return holder->second;
  auto found = rules.row_of_kind.find("default");
  for (const std::string& kind : {lower(settings.type), lower(settings.model)}) {
    // The model DEFAULT must not let the row `default` beat a type's.
    if (kind != "default" && rules.row_of_kind.contains(kind)) found = rules.row_of_kind.find(kind);
  }
  return found != rules.row_of_kind.end() ? std::optional{found->second} : std::nullopt;
}

void add_located_resources(const Cluster& cluster, const syntax::HostName& host, HostSettings& settings) {
  for (const HostRules::Location& location : cluster.rules.locations) {
    std::optional<std::size_t> position = location.instance_of.find(host);
    if (!position) position = location.others;
    if (!position) continue;
    const auto& [pool, value] = location.instances[*position];
    if (cluster.resources[location.resource].is_dynamic) settings.measured.push_back(location.resource);
    if (pool) settings.pools.push_back(*pool);
    if (value) settings.values.emplace(location.resource, *value);  // the host's own row wins
  }
  std::ranges::sort(settings.measured);
}

}  // namespace

const Queue* Cluster::find_queue(std::string_view queue) const {
  const auto found = std::ranges::find(queues, queue, &Queue::name);
  return found != queues.end() ? &*found : nullptr;
}

Result<std::size_t> Cluster::unit_level(std::string_view type) const {
  const auto found = std::ranges::find(unit_types, type);
  if (found != unit_types.end()) return static_cast<std::size_t>(found - unit_types.begin());
  const std::vector<std::string_view> known{unit_types.begin(), unit_types.end()};
  return fail("{} is not one of COMPUTE_UNIT_TYPES{}", quote(type),
              known.empty() ? ", which lsb.params does not set" : suggest(type, known));
}

HostSettings Cluster::settings_of(std::string_view host) const {
  const syntax::HostName host_name{host};
  HostSettings settings{.unit = rules.unit_of.find(host_name)};
  if (const auto position = rules.description_of.find(host_name)) {
    const HostRules::Description& description = rules.descriptions[*position];
    if (!description.type.empty()) settings.type = description.type;
    if (!description.model.empty()) settings.model = description.model;
    settings.is_server = description.is_server;
    settings.values = description.values;
  }
  if (const auto found = rules.cpu_factors.find(lower(settings.model)); found != rules.cpu_factors.end())
    settings.cpu_factor = found->second;
  add_located_resources(*this, host_name, settings);
  if (const auto position = find_batch_row(rules, host_name, settings)) {
    const HostRules::BatchRow& row = rules.rows[*position];
    settings.slots = row.slots;
    settings.thresholds = row.thresholds;
    settings.dispatch_window = row.dispatch_window;
    settings.has_affinity = row.has_affinity;
    settings.cpu_list = row.cpu_list;
  }
  if (!settings.is_server) settings.slots = 0;
  return settings;
}

}  // namespace nodeward::config
