#include "agent/base/text.hpp"
#include "agent/batch/dispatcher/filter.hpp"
#include "agent/batch/dispatcher/views.hpp"

namespace nodeward::dispatcher {
namespace {

void count_slots(const Job& job, int slots, protocol::SlotCounts& counts) {
  (job.is_stopped ? counts.stopped : job.is_preempted ? counts.preempted : counts.running) += slots;
}

protocol::ValueView value_view(const config::Resource& resource, const placement::ResourceLevel& level,
                               std::string text) {
  return {level.measured, level.for_scheduling(resource), level.reserved, std::nullopt, std::move(text)};
}

protocol::HostView host_view(const Core& core, std::size_t at, bool wants_machine) {
  const HostEntry& entry = core.hosts[at];
  const placement::Host& host = core.hosts.unheld(at);
  protocol::HostView view{.name = host.name,
                          .status = host.status,
                          .counts = {.held_back = host.free - core.hosts.live.hosts[at].free},
                          .dispatch_window = entry.settings.dispatch_window.text,
                          .closes = entry.record.closes,
                          .boot_id = entry.record.facts ? entry.record.facts->boot_id : "",
                          .has_affinity = entry.settings.has_affinity,
                          .faults = host.faults,
                          .release = entry.record.facts ? entry.record.facts->release : ""};
  if (host.status == placement::HostStatus::ok && host.free == 0) view.status = placement::HostStatus::full;
  if (host.slots < config::kUnlimitedSlots && (entry.record.facts || entry.settings.slots))
    view.slots = host.slots;
  for (const auto& [id, on_host] : entry.jobs_here) {
    count_slots(*on_host.job, on_host.share->slots, view.counts);
    view.jobs.push_back(id);
  }
  for (std::size_t each = 0; each < host.levels.size(); ++each)
    view.values.push_back(value_view(core.cluster.resources[each], host.levels[each], host.texts[each]));
  view.values[config::kSlots].for_scheduling = host.free;
  for (const config::Threshold& threshold : entry.settings.thresholds)
    view.values[threshold.resource].threshold = threshold.limit;
  for (const protocol::Gpu& gpu : entry.gpus()) view.gpus.push_back({gpu, entry.holder_of(gpu)});
  if (wants_machine && host.cores && entry.record.facts) {
    view.machine = entry.record.facts->machine;
    view.allowed_cpus = host.cores->state.allowed_cpus;
    view.busy_cpus = host.cores->state.busy_cpus;
    view.claimed_cpus = host.cores->claimed;
  }
  return view;
}

std::vector<protocol::QueueView> queue_views(const Core& core) {
  std::map<std::string_view, protocol::SlotCounts> counts;
  for (const auto& [name, queue] : core.jobs.queues())
    counts[name].pending = static_cast<int>(std::min<std::int64_t>(queue.pending_slots, INT32_MAX / 2));
  for (const JobId& id : core.jobs.started()) {
    const Job& job = *core.jobs.find(id);
    for (const protocol::Share& share : job.shares)
      count_slots(job, share.slots, counts[core.submission_of(id).spec.queue]);
  }
  std::vector<protocol::QueueView> views;
  for (const config::Queue& queue : core.cluster.queues) {
    protocol::QueueView view{.name = queue.name,
                             .description = queue.description,
                             .priority = queue.priority,
                             .is_active = queue.dispatch_window.is_open(core.now.week_minute),
                             .counts = counts[queue.name],
                             .settings = {{"HOSTS", queue.hosts.empty() ? "all" : queue.hosts},
                                          {"RES_REQ", to_string(queue.requirement)},
                                          {"EXCLUSIVE", queue.allows_exclusive ? "Y" : ""},
                                          {"PREEMPTS", join(queue.preempts, " ")},
                                          {"RERUNNABLE", queue.is_rerunnable ? "Y" : ""},
                                          {"DISPATCH_WINDOW", queue.dispatch_window.text},
                                          {"JOB_STARTER", queue.job_starter},
                                          {"TAKES_NO_JOBS", queue.refusal}}};
    std::ranges::move(limits_of(queue), std::back_inserter(view.settings));
    std::erase_if(view.settings, [](const auto& setting) { return setting.second.empty(); });
    for (const auto& [name, close] : core.cluster_record.queue_closes) {
      if (name == queue.name) view.closes.push_back(close);
    }
    views.push_back(std::move(view));
  }
  return views;
}

std::vector<protocol::PoolView> pool_views(const Hosts& hosts) {
  const placement::Snapshot& live = hosts.live;
  std::vector<protocol::PoolView> views;
  for (const placement::Pool& pool : hosts.pools_without_held_back()) {
    const config::Resource& resource = live.resources[pool.resource];
    views.push_back({resource.name, value_view(resource, pool.level, pool.text)});
  }
  for (const placement::Host& host : live.hosts) {
    for (const std::size_t pool : host.pools) views[pool].hosts.push_back(host.name);
  }
  return views;
}

}  // namespace

protocol::Settings parameter_views(const config::Cluster& cluster) {
  const config::Parameters& all = cluster.parameters;
  protocol::Settings settings{{"DEFAULT_QUEUE", all.default_queue},
                              {"CLEAN_PERIOD", std::to_string(all.clean_period.count())},
                              {"JOB_TERMINATE_INTERVAL", std::to_string(all.terminate_interval.count())},
                              {"MAX_JOB_ARRAY_SIZE", std::to_string(all.largest_array)},
                              {"MAX_PEND_JOBS", std::to_string(all.max_pending)},
                              {"RESOURCE_RESERVE_PER_TASK", all.reserves_per_task ? "Y" : "N"}};
  // A client that finds no unit sends -M in KB.
  settings.emplace_back("LSF_UNIT_FOR_LIMITS", formatted("{}B", all.size_unit.value_or('M')));
  if (!cluster.unit_types.empty()) settings.emplace_back("COMPUTE_UNIT_TYPES", join(cluster.unit_types, " "));
  if (all.max_user_priority)
    settings.emplace_back("MAX_USER_PRIORITY", std::to_string(*all.max_user_priority));
  if (all.limits_job_memory) settings.emplace_back("LSB_JOB_MEMLIMIT", *all.limits_job_memory ? "Y" : "N");
  if (all.enforces_memory) settings.emplace_back("LSB_MEMLIMIT_ENFORCE", *all.enforces_memory ? "Y" : "N");
  return settings;
}

protocol::ResourceView view_of(const config::Resource& resource) {
  return {resource.name,      resource.type,        resource.is_dynamic, resource.increasing,
          resource.is_shared, resource.description, resource.is_built_in};
}

Result<protocol::ClusterView> describe_cluster(const Core& core, const protocol::DescribeCluster& request) {
  protocol::ClusterView view{.name = core.cluster.name,
                             .dispatcher = core.identity.host,
                             .administrators = core.cluster.administrators,
                             .queues = queue_views(core),
                             .pools = pool_views(core.hosts),
                             .parameters = parameter_views(core.cluster)};
  for (const config::Resource& resource : core.cluster.resources) view.resources.push_back(view_of(resource));
  for (const std::size_t host : NW_TRY(hosts_named(core, request.hosts)))
    view.hosts.push_back(host_view(core, host, request.wants_machines));
  return view;
}

bool add_group_views(const Core& core, std::vector<protocol::GroupView>& views, const HasTime& has_time) {
  const config::Cluster& cluster = core.cluster;
  const std::size_t count = cluster.groups.size() + cluster.units.size();
  if (views.size() >= count) return true;
  const syntax::HostFinder finder{core.hosts.names()};
  do {
    if (views.size() < cluster.groups.size()) {
      const config::HostGroup& group = cluster.groups[views.size()];
      views.push_back({group.name, "", group.members});
    } else {
      const config::ComputeUnit& unit = cluster.units[views.size() - cluster.groups.size()];
      views.push_back({unit.name, cluster.unit_types[unit.level], unit.members});
    }
    const auto set = cluster.rules.named.find(lower(views.back().name));
    if (set == cluster.rules.named.end() || !set->second) continue;
    for (const std::size_t host : finder.members(*set->second))
      views.back().hosts.push_back(core.hosts.names()[host]);
  } while (views.size() < count && has_time());
  return views.size() == count;
}

Result<protocol::GateEvents> list_gate_events(const Core& core, const protocol::ListGateEvents& request) {
  std::set<std::string_view> wanted;
  if (request.is_queue) std::ranges::copy(words(request.names), std::inserter(wanted, wanted.end()));
  if (!request.is_queue) {
    for (const std::size_t host : NW_TRY(hosts_named(core, request.names)))
      wanted.insert(core.hosts.names()[host]);
  }
  protocol::GateEvents found;
  for (const protocol::GateEvent& event : core.gate_events) {
    if (event.is_queue == request.is_queue && (request.names.empty() || wanted.contains(event.name)))
      found.events.push_back(event);
  }
  return found;
}

}  // namespace nodeward::dispatcher
