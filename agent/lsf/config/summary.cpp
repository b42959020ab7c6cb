// summarise(): one line for each thing that the files declare.
#include "agent/base/text.hpp"
#include "agent/lsf/config/load.hpp"

namespace nodeward::config {
namespace {

// "title: fact; fact"
class Facts {
 public:
  void add(std::string fact) { facts_.push_back(std::move(fact)); }
  void add_if(bool holds, const char* fact) {
    if (holds) add(fact);
  }
  // Nothing if `value` is empty.
  void add(std::string_view label, const std::string& value) {
    if (!value.empty()) add(formatted("{} {}", label, value));
  }
  void add_gates(const std::vector<Threshold>& thresholds, const Window& window, const Cluster& cluster) {
    for (const auto& [position, limit] : thresholds) {
      const Resource& resource = cluster.resources[position];
      add(formatted("{} {} {}", resource.name, resource.increasing ? "up to" : "at least", limit));
    }
    add("open", window.text);
  }
  [[nodiscard]] std::string text() const { return join(facts_, "; "); }

 private:
  std::vector<std::string> facts_;
};

std::string summary_line(std::string_view kind, std::string_view name, std::string_view facts) {
  return printable(trim(formatted("{} {}: {}", kind, name, facts))) + "\n";
}

std::string cluster_facts(const Cluster& cluster) {
  const Parameters& parameters = cluster.parameters;
  const Parameters usual;
  Facts facts;
  facts.add("default queue", parameters.default_queue);
  facts.add("administrators", join(cluster.administrators, " "));
  facts.add_if(parameters.allows_root_jobs, "root may submit");
  if (parameters.size_unit) facts.add(formatted("sizes in {}B", *parameters.size_unit));
  facts.add_if(parameters.reserves_per_task, "reservations per task");
  facts.add_if(parameters.between_jobs == resreq::Distribution::pack, "jobs packed on a host");
  facts.add_if(parameters.between_jobs == resreq::Distribution::balance, "jobs balanced on a host");
  if (parameters.clean_period != usual.clean_period)
    facts.add(formatted("finished jobs kept {} s", parameters.clean_period.count()));
  if (parameters.terminate_interval != usual.terminate_interval)
    facts.add(formatted("{} s between signals", parameters.terminate_interval.count()));
  if (parameters.largest_array != usual.largest_array)
    facts.add(formatted("arrays up to {}", parameters.largest_array));
  if (parameters.max_pending != usual.max_pending)
    facts.add(formatted("up to {} jobs pending", parameters.max_pending));
  facts.add_if(parameters.kills_at_memory_limit() == true, "-M is strict");
  facts.add_if(parameters.kills_at_memory_limit() == false, "-M kills no job");
  if (parameters.max_user_priority) facts.add(formatted("-sp up to {}", *parameters.max_user_priority));
  if (!cluster.unit_types.empty())
    facts.add("default unit type", cluster.unit_types[cluster.default_unit_level]);
  return facts.text();
}

std::string resource_facts(std::size_t position, const Cluster& cluster) {
  const Resource& resource = cluster.resources[position];
  Facts facts;
  facts.add_if(resource.type == Resource::Type::string, "string");
  if (resource.type == Resource::Type::numeric) facts.add(resource.increasing ? "increasing" : "decreasing");
  facts.add_if(resource.type == Resource::Type::boolean, "Boolean");
  facts.add(resource.is_dynamic ? "dynamic" : "static");
  if (resource.interval) facts.add(formatted("every {} s", resource.interval->count()));
  for (const Pool& pool : cluster.pools) {
    if (pool.resource == position)
      facts.add("shared", formatted("{}[{}]", pool.value ? *pool.value + "@" : "", pool.hosts));
  }
  return facts.text();
}

std::string host_facts(std::string_view host, const Cluster& cluster) {
  const HostSettings settings = cluster.settings_of(host);
  Facts facts;
  if (!settings.slots) {
    facts.add("a slot per CPU");
  } else {
    facts.add(settings.slots == kUnlimitedSlots ? "unlimited slots"
                                                : counted(static_cast<std::size_t>(*settings.slots), "slot"));
  }
  facts.add("affinity", settings.has_affinity ? "on" : "off");
  if (settings.cpu_list) facts.add("CPUs", settings.cpu_list->ranges());
  if (settings.type != HostSettings{}.type) facts.add("type", settings.type);
  if (settings.model != HostSettings{}.model) facts.add("model", settings.model);
  if (settings.cpu_factor != 1) facts.add(formatted("CPU factor {}", settings.cpu_factor));
  std::vector<std::string> names;
  for (const auto& [position, value] : settings.values)
    names.push_back(cluster.resources[position].name + "=" + value);
  facts.add("has", join(names, " "));
  names.clear();
  for (const std::size_t position : settings.measured) names.push_back(cluster.resources[position].name);
  facts.add("measures", join(names, " "));
  facts.add_gates(settings.thresholds, settings.dispatch_window, cluster);
  return facts.text();
}

// Neighbours that are alike share a line.
std::string host_lines(const Cluster& cluster) {
  std::vector<std::string> facts;
  for (const std::string& host : cluster.hosts) facts.push_back(host_facts(host, cluster));
  std::string text;
  for (std::size_t first = 0, end = 0; first < facts.size(); first = end) {
    while (end < facts.size() && facts[end] == facts[first]) ++end;
    const auto hosts = std::span{cluster.hosts}.subspan(first, end - first);
    const std::string names = hosts.size() <= 3
                                  ? join(hosts, " ")
                                  : formatted("{} ... {} ({})", hosts.front(), hosts.back(), hosts.size());
    text += summary_line("host", names, facts[first]);
  }
  return text + summary_line("host", "default", host_facts("", cluster));
}

std::string queue_facts(const Queue& queue, const Cluster& cluster) {
  Facts facts;
  facts.add(formatted("priority {}", queue.priority));
  facts.add("hosts", queue.hosts);
  facts.add("requires", to_string(queue.requirement));
  facts.add("takes no jobs:", queue.refusal);
  facts.add_gates(queue.thresholds, queue.dispatch_window, cluster);
  facts.add_if(queue.allows_exclusive, "exclusive jobs");
  if (queue.exclusive_unit_level && !cluster.unit_types.empty())
    facts.add("exclusive units up to", cluster.unit_types[*queue.exclusive_unit_level]);
  facts.add("preempts", join(queue.preempts, " "));
  facts.add_if(queue.is_rerunnable, "rerunnable");
  for (const auto& [label, value] : limits_of(queue)) facts.add(label, value);
  facts.add("starter", queue.job_starter);
  return facts.text();
}

}  // namespace

std::string summarise(const Cluster& cluster) {
  std::string text = summary_line("cluster", cluster.name, cluster_facts(cluster));
  // Sites declare Booleans by the dozen.
  std::vector<std::string_view> flags;
  for (std::size_t position = kBuiltInCount; position < cluster.resources.size(); ++position) {
    const Resource& resource = cluster.resources[position];
    if (resource.is_built_in) continue;
    if (resource.type == Resource::Type::boolean && !resource.is_dynamic) {
      flags.push_back(resource.name);
    } else {
      text += summary_line("resource", resource.name, resource_facts(position, cluster));
    }
  }
  if (!flags.empty()) text += summary_line("resource", join(flags, " "), "Boolean");
  text += host_lines(cluster);
  for (const HostGroup& group : cluster.groups) text += summary_line("group", group.name, group.members);
  for (const ComputeUnit& unit : cluster.units)
    text += summary_line(cluster.unit_types[unit.level], unit.name, unit.members);
  for (const Queue& queue : cluster.queues)
    text += summary_line("queue", queue.name, queue_facts(queue, cluster));
  return text;
}

}  // namespace nodeward::config
