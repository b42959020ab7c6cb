#include <array>

#include "agent/base/table.hpp"
#include "agent/base/text.hpp"
#include "agent/batch/lsf_commands/array_summary.hpp"
#include "agent/batch/lsf_commands/dispatcher_environment.hpp"
#include "agent/batch/lsf_commands/job_text.hpp"
#include "agent/batch/lsf_commands/load_text.hpp"
#include "agent/batch/net/client.hpp"
#include "agent/lsf/syntax/site_files.hpp"

namespace nodeward::lsf_commands {
namespace {

using protocol::JobView;

constexpr auto kBjobsFlags = std::to_array<Flag>({
    kAllFlag,
    kFinishedFlag,
    {"p", "", "pending jobs, and why they wait"},
    kRunningFlag,
    kSuspendedFlag,
    kUserFlag,
    kQueueFlag,
    kHostFlag,
    kNameFlag,
    kProjectFlag,
    kGroupFlag,
    {"w", "", "cut nothing"},
    {"W", "", "as -w, with each job's use of CPU and memory, and its times"},
    {"A", "", "one line for each array, with its counts"},
    {"l", "", "tell everything"},
    {"UF", "", "the same as -l"},
    {"aff", "", "as -l, with each task's cores and memory nodes"},
    kFieldsFlag,
    kJsonFlag,
    kNoHeaderFlag,
});

// A job's part of the output. The job itself is not kept, because each element of an array has the whole
// command.
struct Listed {
  protocol::JobId id;
  // Started jobs, then pending ones in the order of their turns, then finished ones as they ended.
  std::tuple<protocol::Time, bool, std::int64_t, int> order;
  std::string text;
};

Listed listed(const JobView& view, std::string text) {
  const bool is_pending = view.job.state == protocol::Job::State::pending;
  return {view.job.id,
          {view.job.finished, is_pending, is_pending ? -std::int64_t{view.priority} : 0,
           is_pending ? -view.submission.rank : 0},
          std::move(text)};
}

constexpr std::size_t kExecHost = 5;

bool tells_why(const Arguments& arguments) {
  return arguments.has("p") && !arguments.has("W") && !arguments.has("r") && !arguments.has("a") &&
         !arguments.has("d");
}

FixedWidthTable job_table(const Arguments& arguments) {
  const bool is_wide = arguments.has("w") || arguments.has("W");
  const auto end = is_wide ? Column::Cut::never : Column::Cut::end;
  const auto front = is_wide ? Column::Cut::never : Column::Cut::front;
  std::vector<Column> columns{{"JOBID", 7},
                              {"USER", 7, end},
                              {"STAT", 5},
                              {"QUEUE", 10, end},
                              {"FROM_HOST", 11, end},
                              {"EXEC_HOST", 11, end},
                              {"JOB_NAME", 10, front},
                              {"SUBMIT_TIME"}};
  if (tells_why(arguments)) {
    std::tie(columns[3].width, columns[4].width, columns[6].width) = std::tuple{11, 14, 18};
    columns.erase(columns.begin() + kExecHost);
  }
  if (!arguments.has("W")) return FixedWidthTable{columns};
  columns.back().width = 12;
  for (const char* title : {"PROJ_NAME", "CPU_USED", "MEM", "SWAP", "PIDS", "START_TIME", "FINISH_TIME"})
    columns.push_back({title});
  return FixedWidthTable{columns};
}

// For -W, from SUBMIT_TIME on. Sizes are in MB.
std::vector<std::string> usage_cells(const JobView& view) {
  const protocol::Job& job = view.job;
  const auto time = [](protocol::Time when, bool is_known) {
    return is_known ? local_time(std::chrono::system_clock::to_time_t(when), "%m/%d-%T") : "-";
  };
  const auto size = [](std::optional<double> mb) { return mb ? formatted("{:.0f}", *mb) : "-"; };
  const auto hundredths = static_cast<std::int64_t>(100 * job.usage.cpu_seconds.value_or(0));
  const std::string cpu = formatted("{:03}:{:02}:{:02}.{:02}", hundredths / 360'000, hundredths / 6000 % 60,
                                    hundredths / 100 % 60, hundredths % 100);
  const std::string& project = view.submission.spec.project;
  return {time(view.submission.time, true),
          project.empty() ? "default" : project,
          job.usage.cpu_seconds || job.shares.empty() ? cpu : "-",
          size(job.usage.memory_mb),
          size(job.usage.swap_mb),
          job.usage.pid > 0 ? std::to_string(job.usage.pid) : "-",
          time(job.started, !job.shares.empty()),
          time(job.finished, job.is_finished())};
}

std::string job_rows(const FixedWidthTable& table, const JobView& view, const Arguments& arguments,
                     bool has_short_hosts) {
  const protocol::Submission& submission = view.submission;
  std::vector<std::string> hosts = execution_hosts(view.job, has_short_hosts);
  if (arguments.has("w") || arguments.has("W")) hosts = {hosts.empty() ? "   -" : join(hosts, ":")};
  std::vector<std::string> cells{std::to_string(submission.number),
                                 submission.owner.account.name,
                                 std::string{word_for(view.status)},
                                 submission.spec.queue,
                                 submission.owner.host,
                                 hosts.empty() ? "" : hosts.front(),
                                 job_name(submission.spec, view.job.id),
                                 short_time(submission.time)};
  if (arguments.has("W")) {
    cells.pop_back();
    std::ranges::move(usage_cells(view), std::back_inserter(cells));
  }
  if (tells_why(arguments)) {
    cells.erase(cells.begin() + kExecHost);
    hosts.clear();
  }
  std::string text = table.row(cells) + pending_reasons(view);
  for (std::size_t at = 1; at < hosts.size(); ++at) text += table.row({"", "", "", "", "", hosts[at]});
  return text;
}

std::string affinity_text(const protocol::Job& job) {
  TextTable table{"llrlll"};
  table.add({"", "HOST", "TASK", "CPUS", "MASK", "MEMORY"});
  int rank = 0;
  for (const protocol::Share& share : job.shares) {
    for (const planner::TaskPlan& task : share.tasks)
      table.add({"", share.host, std::to_string(rank++), task.allocated.ranges(), task.cpus.ranges(),
                 memory_text(task)});
  }
  return rank == 0 ? "" : "\n AFFINITY:\n" + table.text();
}

std::string gpus_text(const protocol::Job& job) {
  TextTable table{"llll"};
  table.add({"", "HOST", "GPU_ID", "PCI_ADDRESS"});
  bool has_any = false;
  for (const protocol::Share& share : job.shares) {
    for (const protocol::Gpu& gpu : share.gpus) table.add({"", share.host, gpu.selector, gpu.address});
    has_any |= !share.gpus.empty();
  }
  return has_any ? "\n GPU ALLOCATION:\n" + table.text() : "";
}

// The load thresholds of the job's first host. A queue's thresholds show in the job's select[].
std::string thresholds_of(const protocol::Job& job, const protocol::ClusterView& cluster) {
  const auto host = std::ranges::find(cluster.hosts, job.shares.empty() ? "" : job.shares.front().host,
                                      &protocol::HostView::name);
  if (host != cluster.hosts.end()) return threshold_rows(cluster, *host);
  return threshold_rows(cluster, {.values = std::vector<protocol::ValueView>(cluster.resources.size())});
}

std::string long_text(const JobView& view, const protocol::ClusterView& cluster, bool shows_affinity) {
  const protocol::Job& job = view.job;
  const auto or_dash = [](const std::string& text) { return text.empty() ? "-" : printable(text); };
  std::string text = details_and_history(view, false);
  if (!view.reasons.empty()) text += " PENDING REASONS:\n" + pending_reasons(view);
  if (const std::string reason = suspend_reason(view); !reason.empty())
    text += formatted(" SUSPENDING REASONS:\n {};\n", reason);
  if (view.status == protocol::JobStatus::out_of_reach)
    text += " One of its hosts is out of reach; the job may still be running.\n";
  if (job.usage.cpu_seconds)
    text += formatted("\n The CPU time used is {:.1f} seconds.\n", *job.usage.cpu_seconds);
  if (job.usage.memory_mb)
    text += formatted("\n MEMORY USAGE:\n {}MEM: {:.0f} Mbytes\n", job.is_finished() ? "MAX " : "",
                      *job.usage.memory_mb);
  if (job.usage.disk_mb_per_second && !job.is_finished()) {
    text += formatted("\n DISK USAGE:\n {:.1f} Mbytes a second", *job.usage.disk_mb_per_second);
    for (const std::string_view index : {"diskut", "ssdut"}) {
      if (const auto points = job.usage.use_of(index))
        text += formatted("; about {:.1f} of {}", *points, index);
    }
    text += "\n";
  }
  text += gpus_text(job);
  if (!job.spooled_output.empty())
    text += formatted("\n With no -o, any output is kept in {}\n", printable(job.spooled_output));
  text += "\n SCHEDULING PARAMETERS:\n" + thresholds_of(job, cluster);
  text += formatted(" RESOURCE REQUIREMENT DETAILS:\n Combined: {}\n Effective: {}\n",
                    or_dash(view.combined_requirement), or_dash(job.effective_requirement));
  return shows_affinity ? text + affinity_text(job) : text;
}

std::string nothing_found(const Arguments& arguments) {
  if (const auto name = arguments.last("J")) return formatted("Job <{}> is not found\n", *name);
  for (const auto& [flag, kind] : {std::pair{"a", ""},
                                   {"d", "recently finished "},
                                   {"p", "pending "},
                                   {"r", "running "},
                                   {"s", "suspended "}}) {
    if (arguments.has(flag)) return formatted("No {}job found\n", kind);
  }
  return "No unfinished job found\n";
}

Result<Output> bjobs(const Arguments& arguments, const Environment& environment) {
  if (arguments.has("A")) return list_arrays(arguments, environment);
  const auto custom = NW_TRY(CustomOutput::from(arguments, record_of({}, {})));
  const bool is_long = arguments.has("l") || arguments.has("UF") || arguments.has("aff");
  protocol::ListJobs request{
      .filter = NW_TRY(filter_of(arguments)),
      .wants_reasons = is_long || arguments.has("p") || (custom && custom->has("pend_reason")),
      .wants_details = is_long || (custom && custom->has("combined_resreq"))};
  request.filter.statuses = statuses_of(arguments);
  const protocol::ClusterView cluster =
      is_long && !custom ? NW_TRY(describe({}, environment)) : protocol::ClusterView{};
  const Environment site = with_dispatcher_environment(environment);
  const bool has_short_hosts =
      contains(words("1 y"), lower(syntax::SiteFiles{site}.parameter("LSB_SHORT_HOSTLIST")));
  const FixedWidthTable table = job_table(arguments);
  std::vector<Listed> jobs;
  NW_TRY(net::for_each_job(environment, request, [&](const JobView& view) {
    jobs.push_back(listed(view, custom    ? custom->row(record_of(view, protocol::time_now()))
                                : is_long ? long_text(view, cluster, arguments.has("aff"))
                                          : job_rows(table, view, arguments, has_short_hosts)));
  }));

  Output output;
  std::vector<CustomOutput::Record> missing;
  for (const protocol::JobId& id : request.filter.ids) {
    const auto next = std::ranges::lower_bound(jobs, id, {}, &Listed::id);
    if (next != jobs.end() && next->id.number == id.number && (id.index == 0 || next->id == id)) continue;
    missing.push_back(
        {{"jobid", to_string(id)}, {"error", formatted("Job <{}> is not found", to_string(id))}});
    output.err += missing.back().back().second + "\n";
  }
  if (jobs.empty() && missing.empty()) output.err = nothing_found(arguments);
  // Tools that poll several ids skip the whole update on a failure. So the command fails only if it finds
  // none of the jobs.
  if (jobs.empty() && !missing.empty()) output.status = kRefused;
  if (arguments.has("json")) output = {};

  std::ranges::stable_sort(jobs, {}, &Listed::order);
  std::vector<std::string> texts;
  for (Listed& job : jobs) texts.push_back(std::move(job.text));
  if (custom) {
    for (const CustomOutput::Record& record : missing) texts.push_back(custom->row(record));
    output.out = custom->join_rows("bjobs", "JOBS", texts);
  } else if (is_long) {
    output.out = join(texts, std::string(78, '-') + "\n");
  } else if (!texts.empty()) {
    output.out = (arguments.has("noheader") ? "" : table.header()) + join(texts, "");
  }
  return output;
}

}  // namespace

constexpr LsfCommand kBjobs{
    .name = "bjobs",
    .operands = "[ID]...",
    .summary = "Shows your unfinished jobs, or those chosen",
    .flags = kBjobsFlags,
    .run = bjobs,
    .unsupported = "app data G gpu hms Jd Lp N pe pei pi plan prio psum sla ss sum WF WL WP X x"};

}  // namespace nodeward::lsf_commands
