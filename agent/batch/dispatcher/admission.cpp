#include "agent/batch/dispatcher/admission.hpp"

#include <csignal>

#include "agent/base/text.hpp"
#include "agent/batch/dispatcher/job_dependency.hpp"
#include "agent/lsf/config/merge.hpp"
#include "agent/lsf/resreq/gpu_option.hpp"

namespace nodeward::dispatcher {
namespace {

// A page of jobs must fit a message, and many jobs must fit memory.
constexpr std::size_t kLargestSpecBytes = std::size_t{256} * 1024;
// With this limit, the sum over all slots of all jobs cannot overflow, in any unit.
constexpr double kLargestReservation = 1e15;

constexpr std::string_view kBadGpuOption = "Bad argument for option -gpu";

Result<std::optional<resreq::GpuOption>> gpu_option_of(const Core& core, const protocol::JobSpec& spec) {
  if (spec.gpus.empty()) return std::optional<resreq::GpuOption>{};
  const auto resource = find_resource(core.cluster.resources, resreq::kGpuResource);
  if (!resource || !core.cluster.resources[*resource].counts_gpus)
    return fail("-gpu cannot be used while lsf.shared declares a resource {} of its own",
                resreq::kGpuResource);
  return std::optional{NW_TRY(resreq::parse_gpu_option(spec.gpus).within(kBadGpuOption))};
}

Result<resreq::Requirement> requirement_of(const Core& core, const protocol::JobSpec& spec,
                                           const config::Queue& queue,
                                           const std::optional<resreq::GpuOption>& gpus) {
  std::vector<std::string> texts = spec.requirements;
  for (const config::Threshold& threshold : queue.thresholds) {
    const config::Resource& resource = core.cluster.resources[threshold.resource];
    texts.push_back(formatted("select[{} {} {:f}{}]", resource.name, resource.increasing ? "<=" : ">=",
                              threshold.limit, resource.is_size ? "MB" : ""));
  }
  resreq::Requirement own =
      NW_TRY(resreq::parse_requirement(texts).within("Bad resource requirement syntax"));
  if (gpus) NW_TRY(reserve_gpus(*gpus, own.rusage).within(kBadGpuOption));
  if (spec.host_count > 0 && own.span) return fail("-nnodes cannot be used with span[]");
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
  for (std::size_t host = 0; host < core.hosts.size(); ++host) {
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
  if (spec.host_count < 0 || spec.host_count > spec.min_slots)
    return fail("-n must give each host of -nnodes a slot");
  if (spec.warning_signal < 0 || spec.warning_signal >= NSIG) return fail("Illegal signal value");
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

// A rollout's job is bound by none of the queue's limits.
Result<> apply_queue_rules(const Core& core, const config::Queue& queue, const protocol::Account& account,
                           protocol::JobSpec& spec) {
  spec.is_rerunnable |= queue.is_rerunnable && !spec.forbids_rerun;
  if (spec.yields) return Ok{};
  if (!queue.users.allows(account.name, account.group_names) &&
      !contains(core.cluster.administrators, account.name))
    return fail("{}: User cannot use the queue (USERS = {})", queue.name, printable(queue.users.text));
  if (!spec.run_limit) spec.run_limit = queue.default_run_limit;
  if (queue.longest_run_limit && spec.run_limit > queue.longest_run_limit) {
    return fail("{}: RUNLIMIT: Cannot exceed queue's hard limit of {} minutes", queue.name,
                queue.longest_run_limit->count() / 60);
  }
  if (spec.warning_signal != 0 && spec.run_limit <= spec.warning_time)
    return fail("-wt must be shorter than the job's run limit, from -W or the queue's RUNLIMIT");
  return Ok{};
}

Result<int> rank_of(const protocol::JobSpec& spec, const config::Parameters& parameters) {
  constexpr int kUsualMaximum = 100;
  if (spec.user_priority == 0) return 0;
  if (spec.user_priority < 0 || spec.user_priority > parameters.max_user_priority.value_or(INT32_MAX))
    return fail("Bad argument for option -sp: the range is 1 to {} (MAX_USER_PRIORITY)",
                parameters.max_user_priority.value_or(INT32_MAX));
  return spec.user_priority - parameters.max_user_priority.value_or(kUsualMaximum) / 2;
}

Result<std::optional<std::uint64_t>> limit_kb(const Core& core, char option, std::string_view text,
                                              double least_kb) {
  if (text.empty()) return std::optional<std::uint64_t>{};
  if (text.ends_with('!')) text.remove_suffix(1);
  const auto size = resreq::parse_quantity(text);
  const double kb = size ? 1024 * size->in_mb(core.cluster.parameters.size_unit.value_or('M')) : -1;
  if (kb < least_kb || kb > 1e15)
    return fail("{}: Bad argument for option -{}; expected a size such as 4GB", printable(text), option);
  return std::optional{static_cast<std::uint64_t>(kb)};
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
  const std::optional<resreq::GpuOption> gpus = NW_TRY(gpu_option_of(core, spec));
  placement::Request request{.min_slots = spec.min_slots,
                             .max_slots = std::min(spec.max_slots, config::kUnlimitedSlots),
                             .requirement = NW_TRY(requirement_of(core, spec, *queue, gpus)),
                             .choices = NW_TRY(choices_of(core, submission, *queue)),
                             .is_exclusive = spec.is_exclusive || spec.yields,
                             .submitted_from = core.hosts.find(submission.owner.host),
                             .host_count = spec.host_count,
                             .takes_all_slots = spec.takes_all_slots,
                             .wants_cores_near_gpus = !gpus || gpus->wants_near_cores};
  if (spec.host_count > 0) request.requirement.span.reset();
  // Anybody can have whole hosts by asking for all their slots, so -nnodes needs no permission.
  if (spec.is_exclusive && !spec.yields && spec.host_count == 0 && !queue->allows_exclusive)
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

namespace {

Result<PreparedJob> prepare_in_its_queue(Core& core, const protocol::Caller& caller, protocol::JobSpec spec,
                                         std::size_t payload_bytes) {
  const uid_t owner = caller.account.uid;
  const config::Parameters& parameters = core.cluster.parameters;
  if (const config::Queue* queue = core.cluster.find_queue(spec.queue))
    NW_TRY(apply_queue_rules(core, *queue, caller.account, spec));
  NW_TRY(check_rights(core, caller.account, spec));
  const auto indices = indices_of(spec, static_cast<std::size_t>(parameters.largest_array));
  if (!indices) return fail("The array has more than {} jobs (MAX_JOB_ARRAY_SIZE)", parameters.largest_array);

  protocol::Submission submission{.number = core.cluster_record.last_job_number + 1,
                                  .owner = caller,
                                  .time = core.now.time,
                                  .spec = std::move(spec),
                                  .payload_bytes = payload_bytes};
  submission.memory_limit_kb = NW_TRY(limit_kb(core, 'M', submission.spec.memory_limit, 1));
  submission.core_limit_kb = NW_TRY(limit_kb(core, 'C', submission.spec.core_limit, 0));
  submission.owner.account.group_names.clear();
  submission.rank = NW_TRY(rank_of(submission.spec, parameters));
  NewDependency dependency = NW_TRY(NewDependency::find(core, submission, indices->size()));
  Footprint footprint = footprint_of(submission);
  footprint.add(footprint_of(Job{}), static_cast<int>(indices->size()));
  footprint.add(dependency.footprint(), 1);
  NW_TRY(core.jobs.quota.check(owner, footprint, core.room, parameters.max_pending));
  placement::Request request = NW_TRY(request_of(core, submission));
  NW_TRY(check_amounts(request.requirement.rusage));
  // A rollout's job is not checked, because it is also forced onto hosts that have no slot.
  if (!submission.spec.yields) NW_TRY(check_it_could_run(core, std::move(request)));
  core.cluster_record.last_job_number = submission.number;
  core.changed.cluster_record = true;
  std::move(dependency).attach(core, submission);
  core.jobs.quota.charge(owner, footprint, 1);
  return PreparedJob{std::move(submission), footprint};
}

}  // namespace

Result<PreparedJob> prepare(Core& core, const protocol::Caller& caller, protocol::JobSpec spec,
                            std::size_t payload_bytes) {
  constexpr std::size_t kMaxQueuesNamed = 16;
  // Empty strings mean nothing, and a great many of them would exceed the decoder's memory budget when the
  // job is read back.
  std::erase(spec.requirements, "");
  NW_TRY(check_shape(spec));
  const config::Parameters& parameters = core.cluster.parameters;
  const std::string list = trim(spec.queue).empty()
                               ? parameters.default_queue + " " + join(parameters.fallback_queues, " ")
                               : spec.queue;
  std::vector<std::string_view> queues = words(list);
  if (queues.size() > kMaxQueuesNamed && list == spec.queue)
    return fail("At most {} queues may be named", kMaxQueuesNamed);
  for (const std::string_view name : queues) {
    if (core.cluster.find_queue(name) == nullptr) return fail("{}: No such queue", printable(name));
  }
  std::vector<std::string> refusals;
  for (const std::string_view name : queues) {
    spec.queue = name;
    Result<PreparedJob> job = prepare_in_its_queue(core, caller, spec, payload_bytes);
    if (job || queues.size() == 1) return job;
    if (!contains(refusals, job.error().message)) refusals.push_back(job.error().message);
  }
  return fail("{}", join(refusals, ". "));
}

std::vector<std::string> warnings_of(const protocol::Submission& submission) {
  constexpr std::uint64_t kLeastLikelyLimitKb = std::uint64_t{64} * 1024;
  std::string_view text = submission.spec.memory_limit;
  if (text.ends_with('!')) text.remove_suffix(1);
  const std::uint64_t kb = submission.memory_limit_kb.value_or(UINT64_MAX);
  if (kb > kLeastLikelyLimitKb || !parse_number(text)) return {};
  return {
      formatted("-M {0} has no unit, and here that means only {1:.3g} MB. If you meant more, write a unit, "
                "as in -M {0}{2}",
                text, static_cast<double>(kb) / 1024, parse_number(text) < 256 ? "GB" : "MB")};
}

void admit(Core& core, PreparedJob job) {
  core.jobs.quota.charge(job.submission.owner.account.uid, job.footprint, -1);
  core.jobs.add(std::move(job.submission), {}, core.now.time);
}

void abandon(Core& core, const PreparedJob& job) {
  core.jobs.quota.charge(job.submission.owner.account.uid, job.footprint, -1);
  const std::int64_t id = job.submission.condition_id;
  core.jobs.conditions.remove_waiter(id, {job.submission.number});
  // The records would otherwise pile up for as long as nothing can be saved.
  if (core.jobs.conditions.wait_for(id) == JobArray::Wait::nothing)
    std::erase_if(core.changed.conditions, [&](const ConditionRecord& record) { return record.id == id; });
}

}  // namespace nodeward::dispatcher
