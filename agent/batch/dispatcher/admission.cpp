#include "agent/batch/dispatcher/admission.hpp"

#include "agent/base/text.hpp"
#include "agent/lsf/config/merge.hpp"

namespace nodeward::dispatcher {
namespace {

// A page of jobs must fit a message, and many jobs must fit memory.
constexpr std::size_t kLargestSpecBytes = std::size_t{256} * 1024;
// With this limit, the sum over all slots of all jobs cannot overflow, in any unit.
constexpr double kLargestReservation = 1e15;

Result<resreq::Requirement> requirement_of(const Core& core, const protocol::JobSpec& spec,
                                           const config::Queue& queue) {
  std::vector<std::string> texts = spec.requirements;
  for (const config::Threshold& threshold : queue.thresholds) {
    const config::Resource& resource = core.cluster.resources[threshold.resource];
    texts.push_back(formatted("select[{} {} {:f}{}]", resource.name, resource.increasing ? "<=" : ">=",
                              threshold.limit, resource.is_size ? "MB" : ""));
  }
  const resreq::Requirement own =
      NW_TRY(resreq::parse_requirement(texts).within("Bad resource requirement syntax"));
  return merge_with_queue(own, queue, core.cluster);
}

// The job's preferences outrank the queue's, but it cannot add to the queue's hosts.
Result<std::vector<config::HostChoice>> choices_of(const Core& core, const protocol::Submission& submission,
                                                   const config::Queue& queue) {
  std::vector<config::HostChoice> choices;
  const auto narrow = [&](std::size_t host, const config::HostChoice& choice) {
    choices.resize(core.hosts.size(), {.is_chosen = true});
    choices[host] = {choices[host].is_chosen && choice.is_chosen, choice.preference, choice.is_first};
  };
  for (const std::string* list : {&queue.hosts, &submission.spec.hosts}) {
    if (list->empty() || (list == &queue.hosts && submission.spec.yields)) continue;
    const auto chosen = NW_TRY(
        config::choose_hosts(*list, core.cluster.rules.named, core.hosts.names(), list != &queue.hosts));
    for (std::size_t host = 0; host < chosen.size(); ++host) narrow(host, chosen[host]);
  }
  const protocol::Features limits = protocol::features_needed(submission.spec);
  for (std::size_t host = 0; host < core.hosts.size(); ++host) {
    if (!core.hosts[host].check_support(limits)) narrow(host, {});
    const auto& facts = core.hosts[host].record.facts;
    if (facts && facts->only_user && facts->only_user != submission.owner.account.uid) narrow(host, {});
  }
  return choices;
}

Result<> check_shape(const protocol::JobSpec& spec) {
  const auto is_sane = [](const protocol::IndexRange& range) {
    return range.first >= 1 && range.last >= range.first && range.step >= 1;
  };
  const auto has_slots = [](const auto& line) {
    return line.second >= 1 && line.second <= config::kUnlimitedSlots;
  };
  if (spec.min_slots < 1 || spec.max_slots < spec.min_slots ||
      !std::ranges::all_of(spec.host_file, has_slots))
    return fail("Bad argument for option -n");
  if (spec.min_slots > config::kUnlimitedSlots) return fail("Too many processors requested");
  if (!std::ranges::all_of(spec.array, is_sane) || spec.array_limit.value_or(1) < 1)
    return fail("Bad job name");
  if (!spec.submit_directory.starts_with('/')) return fail("The current directory is unknown");
  if (const std::size_t size = protocol::encode(spec).size(); size > kLargestSpecBytes)
    return fail("The job's options take {} KiB; the limit is {} KiB", size / 1024, kLargestSpecBytes / 1024);
  return Ok{};
}

Result<> check_amounts(const resreq::Rusage& rusage) {
  for (const std::vector<resreq::Reservation>& alternative : rusage.alternatives) {
    for (const resreq::Reservation& each : alternative) {
      if (each.amount.value > kLargestReservation)
        return fail("Bad resource requirement: rusage[] may reserve at most {:g} of {}", kLargestReservation,
                    each.resource);
    }
  }
  return Ok{};
}

Result<> check_rights(const Core& core, const protocol::Account& account, const protocol::JobSpec& spec) {
  if (account.uid == 0 && core.identity.is_shared && !core.cluster.parameters.allows_root_jobs)
    return fail("Root job submission is disabled (LSF_ROOT_USER=Y in lsf.conf allows it)");
  if (spec.yields && !core.is_administrator(account)) return fail("User permission denied");
  const auto closes_it = [&](const auto& close) { return close.first == spec.queue; };
  if (!spec.yields && std::ranges::any_of(core.cluster_record.queue_closes, closes_it))
    return fail("{}: Queue has been closed", spec.queue);
  return Ok{};
}

Result<std::optional<std::uint64_t>> memory_limit_kb(const Core& core, std::string_view text) {
  if (text.empty()) return std::optional<std::uint64_t>{};
  if (text.ends_with('!')) text.remove_suffix(1);
  const auto size = resreq::parse_quantity(text);
  const double kb = size ? 1024 * size->in_mb(core.cluster.parameters.size_unit.value_or('K')) : 0;
  if (kb < 1 || kb > 1e15)
    return fail("{}: Bad argument for option -M; expected a size such as 4GB", printable(text));
  return std::optional{static_cast<std::uint64_t>(kb)};
}

// The dependency of an earlier job, if it is written the same and means the same jobs.
const ResolvedDependency* find_same_dependency(Core& core, uid_t owner, const std::string& text) {
  const auto recent = std::ranges::find_if(core.recent_dependencies, [&](const ResolvedDependency& each) {
    return each.owner == owner && each.text == text;
  });
  if (recent == core.recent_dependencies.end()) return nullptr;
  const std::int64_t id = recent->condition_id;
  const bool is_usable = id == 0 ? core.jobs.array(recent->oldest_job) != nullptr
                                 : core.jobs.conditions.wait_for(id) != JobArray::Wait::nothing;
  if (is_usable && is_still_valid(core.jobs, *recent)) return &*recent;
  core.recent_dependencies.erase(recent);
  return nullptr;
}

// Fills in the dependency's `condition_id` and `stored_text`.
void add_condition(Core& core, std::int64_t number, const Condition& condition,
                   ResolvedDependency& dependency) {
  constexpr std::size_t kDependenciesRemembered = 32;
  const Conditions::Truth truth = core.jobs.conditions.add(number, dependency.owner, condition);
  if (!truth.holds) {
    core.changed.conditions.push_back({number, to_string(condition)});
    dependency.condition_id = number;
    dependency.stored_text = text_for_first_release(core.changed.conditions.back().text);
  }
  if (!truth.holds || truth.is_final) core.recent_dependencies.push_front(dependency);
  if (core.recent_dependencies.size() > kDependenciesRemembered) core.recent_dependencies.pop_back();
}

Result<> check_it_could_run(const Core& core, placement::Request request) {
  const std::vector<placement::Host>& hosts = core.hosts.ideal.hosts;
  std::int64_t slots = 0;
  for (std::size_t host = 0; host < hosts.size(); ++host) {
    if (!request.choices.empty() && !request.choices[host].is_chosen) continue;
    if (!core.hosts[host].record.facts) return Ok{};  // the host has never joined, so it may be large enough
    slots += hosts[host].slots;
  }
  if (slots == 0) return fail("No host with a job slot is open to this job and its queue");
  if (slots < request.min_slots) return fail("Too many processors requested");

  request.assumes_any_load = true;
  request.max_slots = request.min_slots;
  if (place(core.hosts.ideal, request)) return Ok{};
  std::vector<std::string> causes;
  for (const placement::Obstacle& obstacle : explain(core.hosts.ideal, request)) {
    causes.push_back(obstacle.details.empty()
                         ? obstacle.summary
                         : formatted("{} ({})", obstacle.summary, obstacle.details.front()));
  }
  return fail("The job could never run on this cluster: {}", join(causes, "; "));
}

}  // namespace

Result<placement::Request> request_of(const Core& core, const protocol::Submission& submission) {
  const protocol::JobSpec& spec = submission.spec;
  const config::Queue* const queue = core.cluster.find_queue(spec.queue);
  if (queue == nullptr) return fail("{}: No such queue", printable(spec.queue));
  placement::Request request{.min_slots = spec.min_slots,
                             .max_slots = std::min(spec.max_slots, config::kUnlimitedSlots),
                             .requirement = NW_TRY(requirement_of(core, spec, *queue)),
                             .choices = NW_TRY(choices_of(core, submission, *queue)),
                             .is_exclusive = spec.is_exclusive || spec.yields,
                             .submitted_from = core.hosts.find(submission.owner.host)};
  if (spec.is_exclusive && !spec.yields && !queue->allows_exclusive)
    return fail("{}: Queue does not accept EXCLUSIVE jobs", queue->name);
  for (const auto& [name, slots] : spec.host_file) {
    const auto host = core.hosts.find(name);
    if (!host) return fail("{}: Bad host name, host group name or cluster name", printable(name));
    const auto seen = std::ranges::find(request.fixed, *host, &std::pair<std::size_t, int>::first);
    int& share = seen == request.fixed.end() ? request.fixed.emplace_back(*host, 0).second : seen->second;
    share = std::min(share + slots, config::kUnlimitedSlots);
  }
  NW_TRY(placement::check(core.hosts.live, request).within("Bad resource requirement"));
  if (const auto& units = request.requirement.compute_units; units && units->exclusive) {
    const std::size_t level =
        units->type.empty() ? core.cluster.default_unit_level : NW_TRY(core.cluster.unit_level(units->type));
    if (queue->exclusive_unit_level < level)
      return fail("{}: Queue does not accept cu[excl] at that level; it needs EXCLUSIVE=CU[type]",
                  queue->name);
  }
  return request;
}

std::vector<std::string> hosts_too_old_for(const Core& core, const protocol::JobSpec& spec) {
  const protocol::Features limits = protocol::features_needed(spec);
  std::vector<std::string> reasons;
  for (std::size_t host = 0; host < core.hosts.size(); ++host) {
    if (const Result<> supported = core.hosts[host].check_support(limits); !supported)
      reasons.push_back(supported.error().message);
  }
  return reasons;
}

Result<PreparedJob> prepare(Core& core, const protocol::Caller& caller, protocol::JobSpec spec,
                            std::size_t payload_bytes) {
  const uid_t owner = caller.account.uid;
  const config::Parameters& parameters = core.cluster.parameters;
  if (spec.queue.empty()) spec.queue = parameters.default_queue;
  if (const config::Queue* queue = core.cluster.find_queue(spec.queue))
    spec.is_rerunnable |= queue->is_rerunnable && !spec.forbids_rerun;
  // Empty strings mean nothing, and a great many of them would exceed the decoder's memory budget when the
  // job is read back.
  std::erase(spec.requirements, "");
  NW_TRY(check_shape(spec));
  NW_TRY(check_rights(core, caller.account, spec));
  const auto indices = indices_of(spec, static_cast<std::size_t>(parameters.largest_array));
  if (!indices) return fail("The array has more than {} jobs (MAX_JOB_ARRAY_SIZE)", parameters.largest_array);

  protocol::Submission submission{.number = core.cluster_record.last_job_number + 1,
                                  .owner = caller,
                                  .time = core.now.time,
                                  .spec = std::move(spec),
                                  .payload_bytes = payload_bytes};
  submission.memory_limit_kb = NW_TRY(memory_limit_kb(core, submission.spec.memory_limit));
  ResolvedDependency dependency{owner, submission.spec.dependency};
  const ResolvedDependency* const known =
      dependency.text.empty() ? &dependency : find_same_dependency(core, owner, dependency.text);
  const Condition condition = known != nullptr ? Condition{} : NW_TRY(resolve(core.jobs, dependency));
  Footprint footprint = footprint_of(submission);
  footprint.add(footprint_of(Job{}), static_cast<int>(indices->size()));
  if (known == nullptr) footprint.add(footprint_of(condition), 1);
  NW_TRY(core.jobs.quota.check(owner, footprint, core.room, parameters.max_pending));
  placement::Request request = NW_TRY(request_of(core, submission));
  NW_TRY(check_amounts(request.requirement.rusage));
  // A rollout's job is not checked, because it is also forced onto hosts that have no slot.
  if (const Result<> could_run = submission.spec.yields ? Ok{} : check_it_could_run(core, std::move(request));
      !could_run) {
    const std::vector<std::string> too_old = hosts_too_old_for(core, submission.spec);
    return too_old.empty() ? could_run.error() : fail("{}. {}", could_run.error().message, too_old.front());
  }
  core.cluster_record.last_job_number = submission.number;
  core.changed.cluster_record = true;
  if (known == nullptr) add_condition(core, submission.number, condition, dependency);
  const ResolvedDependency& resolved = known != nullptr ? *known : dependency;
  submission.condition_id = resolved.condition_id;
  submission.condition = resolved.stored_text;
  core.jobs.conditions.add_waiter(submission.condition_id, submission.number);
  core.jobs.quota.charge(owner, footprint, 1);
  return PreparedJob{std::move(submission), footprint};
}

void admit(Core& core, PreparedJob job) {
  core.jobs.quota.charge(job.submission.owner.account.uid, job.footprint, -1);
  core.jobs.add(std::move(job.submission), {}, core.now.time);
}

void abandon(Core& core, const PreparedJob& job) {
  core.jobs.quota.charge(job.submission.owner.account.uid, job.footprint, -1);
  const std::int64_t id = job.submission.condition_id;
  core.jobs.conditions.remove_waiter(id, job.submission.number);
  // The records would otherwise pile up for as long as nothing can be saved.
  if (core.jobs.conditions.wait_for(id) == JobArray::Wait::nothing)
    std::erase_if(core.changed.conditions, [&](const ConditionRecord& record) { return record.id == id; });
}

}  // namespace nodeward::dispatcher
