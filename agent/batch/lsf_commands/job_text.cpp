#include "agent/batch/lsf_commands/job_text.hpp"

#include "agent/base/clock.hpp"
#include "agent/base/text.hpp"

namespace nodeward::lsf_commands {
namespace {

constexpr std::size_t kMaxIds = 100'000;

Result<> add_ids(std::string_view word, std::vector<protocol::JobId>& ids) {
  const Error illegal = fail("{}: Illegal job ID", printable(word));
  std::string_view list = word;
  const auto number = parse_integer<std::int64_t>(take_until(list, '['));
  if (!number || *number < 0 || (contains(word, '[') && !list.ends_with(']'))) return illegal;
  if (list.empty() && *number > 0) ids.push_back({*number});
  for (std::string_view range : split(take_until(list, ']'), ',')) {
    const bool has_end = contains(range, '-');
    const int first = parse_integer<int>(take_until(range, '-')).value_or(0);
    const int last = has_end ? parse_integer<int>(range).value_or(0) : first;
    if (first < 1 || last < first) return illegal;
    if (ids.size() + static_cast<std::size_t>(last - first) >= kMaxIds)
      return fail("At most {} ids may be given", kMaxIds);
    for (int offset = 0; offset <= last - first; ++offset) ids.push_back({*number, first + offset});
  }
  return word.ends_with("[]") ? Result<>{illegal} : Ok{};
}

std::string bracketed(std::string_view label, std::string_view value) {
  return value.empty() ? "" : formatted(", {} <{}>", label, value);
}

std::string kill_reason(const protocol::Job& job) {
  return job.ending && !job.ending->is_loss && job.exit_reason == job.ending->reason ? job.exit_reason : "";
}

std::string while_running(const protocol::Job& job, std::optional<double> figure) {
  return figure && !job.is_finished() ? formatted("{:.1f}", *figure) : "";
}

// Such as "h1:0,1;h2:3".
std::string gpu_allocation(const protocol::Job& job) {
  std::vector<std::string> hosts;
  for (const protocol::Share& share : job.shares) {
    std::vector<std::string> selectors;
    for (const protocol::Gpu& gpu : share.gpus) selectors.push_back(gpu.selector);
    if (!selectors.empty()) hosts.push_back(formatted("{}:{}", share.host, join(selectors, ",")));
  }
  return join(hosts, ";");
}

std::string priority_text(const protocol::JobSpec& spec) {
  return spec.user_priority > 0 ? std::to_string(spec.user_priority) : "";
}

std::string submission_text(const protocol::JobView& view) {
  const protocol::JobSpec& spec = view.submission.spec;
  const std::string slots = spec.max_slots == spec.min_slots
                                ? std::to_string(spec.min_slots)
                                : formatted("{}-{}", spec.min_slots, spec.max_slots);
  const auto& memory_kb = view.submission.memory_limit_kb;
  return formatted("Submitted from host <{}>{}", view.submission.owner.host,
                   spec.is_held ? " with hold" : "") +
         bracketed("CWD", spec.submit_directory) + bracketed("Specified CWD", spec.directory) +
         bracketed("Input File", spec.input) + bracketed("Output File", spec.output.path) +
         bracketed("Error File", spec.errors.path) +
         (spec.is_exclusive || spec.yields ? ", Exclusive Execution" : "") +
         (spec.is_rerunnable ? ", Re-runnable" : "") +
         (spec.max_slots > 1 ? formatted(", {0} Task(s), {0} Processors Requested", slots) : "") +
         bracketed("Whole Hosts", spec.host_count > 0 ? std::to_string(spec.host_count) : "") +
         bracketed("Login Shell", spec.login_shell) +
         bracketed("Requested Resources", join(spec.requirements, " ")) +
         bracketed("Dependency Condition", spec.dependency) + bracketed("Specified Hosts", spec.hosts) +
         bracketed("Specified Start Time", spec.begin ? short_time(*spec.begin) : "") +
         bracketed("Run Limit", spec.run_limit ? formatted("{} min", spec.run_limit->count() / 60) : "") +
         bracketed("Estimated Run Time", spec.estimated_run_time
                                             ? formatted("{} min", spec.estimated_run_time->count() / 60)
                                             : "") +
         bracketed("Memory Limit", memory_kb ? formatted("{} KB", *memory_kb) : "") + ";";
}

std::string in_kb(std::optional<std::uint64_t> kb) { return kb ? formatted("{} K", *kb) : ""; }
std::string in_minutes(std::optional<std::chrono::seconds> time) {
  return time ? formatted("{}.0", time->count() / 60) : "";
}

}  // namespace

Result<protocol::JobFilter> filter_of(const Arguments& arguments) {
  const auto text = [&](const Flag& flag) { return arguments.last(flag.name).value_or(""); };
  protocol::JobFilter filter{.user = text(kUserFlag),
                             .queue = text(kQueueFlag),
                             .hosts = text(kHostFlag),
                             .name = text(kNameFlag),
                             .project = text(kProjectFlag),
                             .job_group = text(kGroupFlag)};
  for (const std::string& operand : arguments.operands) {
    // An empty variable in a script must not come to mean every job.
    if (trim(operand).empty()) return fail("An empty argument: Illegal job ID");
    for (const std::string_view word : words(operand)) NW_TRY(add_ids(word, filter.ids));
  }
  return filter;
}

std::vector<protocol::JobStatus> statuses_of(const Arguments& arguments) {
  std::vector<protocol::JobStatus> statuses;
  const auto add_for = [&](std::string_view flag, std::initializer_list<protocol::JobStatus> meant) {
    if (arguments.has(flag)) std::ranges::copy(meant, std::back_inserter(statuses));
  };
  add_for("d", {protocol::JobStatus::done, protocol::JobStatus::exited});
  add_for("p", {protocol::JobStatus::pending, protocol::JobStatus::held});
  add_for("r", {protocol::JobStatus::running});
  add_for("s", {protocol::JobStatus::held, protocol::JobStatus::stopped, protocol::JobStatus::preempted});
  if (arguments.has("a")) return {};
  if (!statuses.empty() || !arguments.operands.empty()) return statuses;
  return {protocol::JobStatus::pending, protocol::JobStatus::held,      protocol::JobStatus::running,
          protocol::JobStatus::stopped, protocol::JobStatus::preempted, protocol::JobStatus::out_of_reach};
}

std::vector<std::string> execution_hosts(const protocol::Job& job, bool is_short) {
  std::vector<std::string> names;
  for (const protocol::Share& share : job.shares) {
    if (is_short)
      names.push_back(share.slots == 1 ? share.host : formatted("{}*{}", share.slots, share.host));
    if (!is_short) names.insert(names.end(), static_cast<std::size_t>(share.slots), share.host);
  }
  return names;
}

std::string suspend_reason(const protocol::JobView& view) {
  if (view.status == protocol::JobStatus::preempted) return "Job was preempted by a job of higher priority";
  return view.status == protocol::JobStatus::stopped ? "Job was suspended by a user or an administrator" : "";
}

std::string pending_reasons(const protocol::JobView& view) {
  std::string text;
  for (const protocol::PendingReason& reason : view.reasons) {
    const std::string hosts =
        reason.hosts > 0 ? ": " + counted(static_cast<std::size_t>(reason.hosts), "host") : "";
    text += formatted(" {}{};\n", printable(reason.summary), hosts);
    for (const std::string& detail : reason.details) text += formatted("   {}\n", printable(detail));
  }
  return text;
}

std::string details_and_history(const protocol::JobView& view, bool wraps) {
  const protocol::JobSpec& spec = view.submission.spec;
  const bool has_name = !spec.name.empty() || !spec.array.empty();
  const std::string head =
      formatted("Job <{}>", to_string(view.job.id)) +
      bracketed("Job Name", has_name ? job_name(spec, view.job.id) : "") +
      bracketed("User", view.submission.owner.account.name) +
      bracketed("Project", spec.project.empty() ? "default" : spec.project) +
      bracketed("Job Group", spec.job_group) + bracketed("Status", word_for(view.status)) +
      bracketed("Queue", spec.queue) + bracketed("User Group", spec.user_group) +
      bracketed("Job Priority", priority_text(spec)) + bracketed("Command", spec.command) +
      bracketed("Job Description", spec.description);
  std::string text =
      formatted("\n{}\n{}", printable(head), dated_line(view.submission.time, submission_text(view), wraps));
  for (const protocol::Event& event : view.job.history)
    text += dated_line(event.time, event.text + (event.text.ends_with('.') ? "" : ";"), wraps);
  return spec.run_limit ? text + formatted("\n RUNLIMIT\n {}.0 min\n", spec.run_limit->count() / 60) : text;
}

CustomOutput::Record record_of(const protocol::JobView& view, protocol::Time now) {
  const protocol::JobSpec& spec = view.submission.spec;
  const protocol::Job& job = view.job;
  const bool has_started = !job.shares.empty();
  const auto path = [&](const std::string& asked) {
    return asked.empty() ? "" : job_path(asked, spec, job.id, job.shares);
  };
  const auto in_mb = [](std::optional<double> mb) { return mb ? formatted("{:.0f} Mbytes", *mb) : ""; };
  const std::string slots = has_started ? std::to_string(execution_hosts(job, false).size()) : "";
  const double run_seconds =
      has_started ? std::max(0.0, to_seconds((job.is_finished() ? job.finished : now) - job.started)) : 0;
  const protocol::Time pending_until = has_started ? job.started : job.is_finished() ? job.finished : now;
  // LSF marks with L what follows from the run limit.
  const bool is_timed = has_started && !job.is_finished() && spec.run_limit;
  const std::chrono::seconds limit = spec.run_limit.value_or(std::chrono::seconds{});
  const auto minutes_left = static_cast<std::int64_t>(std::max(0.0, to_seconds(limit) - run_seconds) / 60);
  std::vector<std::string> reasons;
  for (const protocol::PendingReason& reason : view.reasons) reasons.push_back(reason.summary + ";");
  return {{"jobid", std::to_string(job.id.number)},
          {"id", std::to_string(job.id.number)},
          {"jobindex", std::to_string(job.id.index)},
          {"stat", std::string{word_for(view.status)}},
          {"user", view.submission.owner.account.name},
          {"queue", spec.queue},
          {"job_name", job_name(spec, job.id)},
          {"name", job_name(spec, job.id)},
          {"proj_name", spec.project.empty() ? "default" : spec.project},
          {"job_group", spec.job_group},
          {"command", spec.command},
          {"dependency", spec.dependency},
          {"exit_code", job.exit_code.value_or(0) != 0 ? std::to_string(job.exit_code.value_or(0)) : ""},
          {"exit_reason", job.exit_reason},
          {"pend_reason", join(reasons, " ")},
          {"from_host", view.submission.owner.host},
          {"first_host", has_started ? job.shares.front().host : ""},
          {"exec_host", join(execution_hosts(job, true), ":")},
          {"nexec_host", has_started ? std::to_string(job.shares.size()) : ""},
          {"slots", slots},
          {"nalloc_slot", slots},
          {"nreq_slot", std::to_string(spec.min_slots)},
          {"min_req_proc", std::to_string(spec.min_slots)},
          {"max_req_proc", std::to_string(spec.max_slots)},
          {"submit_time", short_time(view.submission.time)},
          {"start_time", has_started ? short_time(job.started) : ""},
          {"finish_time", job.is_finished() ? short_time(job.finished)
                          : is_timed        ? short_time(job.started + limit) + " L"
                                            : ""},
          {"time_left", is_timed ? formatted("{}:{} L", minutes_left / 60, minutes_left % 60) : ""},
          {"%complete",
           is_timed ? formatted("{:.2f}% L", std::min(100.0, 100 * run_seconds / to_seconds(limit))) : ""},
          {"kill_reason", kill_reason(job)},
          {"suspend_reason", suspend_reason(view)},
          {"swap", job.is_finished() ? "" : in_mb(job.usage.swap_mb)},
          {"diskut", while_running(job, job.usage.disk_busy_percent)},
          {"ssdut", while_running(job, job.usage.ssd_busy_percent)},
          {"diskmbps", while_running(job, job.usage.disk_mb_per_second)},
          {"gpu_alloc", gpu_allocation(job)},
          {"job_priority", priority_text(spec)},
          {"user_group", spec.user_group},
          {"job_description", spec.description},
          {"pend_time", formatted("{:.0f}", std::max(0.0, to_seconds(pending_until - view.submission.time)))},
          {"run_time", formatted("{:.0f} second(s)", run_seconds)},
          {"cpu_used", job.usage.cpu_seconds ? formatted("{:.1f} second(s)", *job.usage.cpu_seconds) : ""},
          {"mem", job.is_finished() ? "" : in_mb(job.usage.memory_mb)},
          {"max_mem", in_mb(job.is_finished() ? job.usage.memory_mb : job.usage.peak_memory_mb)},
          {"memlimit", in_kb(view.submission.memory_limit_kb)},
          {"runtimelimit", in_minutes(spec.run_limit)},
          {"cpulimit", in_minutes(spec.cpu_limit)},
          {"corelimit", in_kb(view.submission.core_limit_kb)},
          {"pids", job.usage.pid > 0 && !job.is_finished() ? std::to_string(job.usage.pid) : ""},
          {"sub_cwd", spec.submit_directory},
          {"exec_cwd", has_started ? job_directory(spec, job.id, job.shares) : ""},
          {"input_file", path(spec.input)},
          {"output_file", path(spec.output.path)},
          {"error_file", path(spec.errors.path)},
          {"combined_resreq", view.combined_requirement},
          {"effective_resreq", job.effective_requirement}};
}

}  // namespace nodeward::lsf_commands
