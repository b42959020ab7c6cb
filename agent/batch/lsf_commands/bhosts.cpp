#include <array>

#include "agent/base/table.hpp"
#include "agent/base/text.hpp"
#include "agent/batch/lsf_commands/load_text.hpp"
#include "agent/cores/bind/picture.hpp"
#include "agent/cores/planner/machine_text.hpp"

namespace nodeward::lsf_commands {
namespace {

using protocol::HostView;

constexpr auto kBhostsFlags = std::to_array<Flag>({
    {"w", "", "say why a host is closed"},
    {"l", "", "also the load used for scheduling, thresholds and comments"},
    {"aff", "", "also the cores, and which are taken"},
    {"gpu", "", "the GPUs instead, and the job that holds each"},
    {"s", "", "shared resources instead; the operands name them"},
    kFieldsFlag,
    kJsonFlag,
    kNoHeaderFlag,
});

constexpr auto kCountTitles = std::to_array<const char*>({"MAX", "NJOBS", "RUN", "SSUSP", "USUSP", "RSV"});

std::vector<std::string> with_counts(std::vector<std::string> cells, const HostView& host) {
  const protocol::SlotCounts& counts = host.counts;
  cells.push_back(host.slots ? std::to_string(*host.slots) : "-");
  // Slots that are held back belong to no job yet, so they are not counted in NJOBS.
  for (const int count : {counts.running + counts.preempted + counts.stopped, counts.running,
                          counts.preempted, counts.stopped, counts.held_back})
    cells.push_back(std::to_string(count));
  return cells;
}

FixedWidthTable with_count_columns(std::vector<Column> columns, bool has_window) {
  for (const char* title : kCountTitles) columns.push_back({title, -6});
  if (has_window) columns.push_back({"DISPATCH_WINDOW"});
  return FixedWidthTable{std::move(columns)};
}

std::string cores_block(const HostView& host, const Environment& environment) {
  if (!host.has_affinity) return "AFFINITY: Disabled (not enabled in lsb.hosts)\n\n";
  const auto machine = planner::decode_machine(host.machine, "");
  if (!machine) return "AFFINITY: Enabled, but the host has not reported its cores\n\n";
  bind::Picture picture{*machine};
  picture.mark(machine->cpu_ids() - host.allowed_cpus, '-', "not for jobs");
  picture.mark(host.claimed_cpus, 'x', "claimed outside any job");
  picture.mark(host.busy_cpus, '*', "held by a job");
  return formatted("AFFINITY: Enabled\n{}\n", picture.draw("", bind::wants_colour(environment)));
}

std::string gpu_table(std::span<const HostView> hosts, bool has_header) {
  TextTable table{"llll"};
  if (has_header) table.add({"HOST_NAME", "GPU_ID", "PCI_ADDRESS", "JOBID"});
  for (const HostView& host : hosts) {
    for (const auto& [gpu, job] : host.gpus)
      table.add({host.name, gpu.selector, gpu.address, job ? to_string(*job) : "-"});
  }
  return table.text();
}

std::string long_host_text(const protocol::ClusterView& cluster, const HostView& host) {
  const FixedWidthTable table = with_count_columns({{"STATUS", 14}, {"CPUF", -6}, {"JL/U", -5}}, true);
  std::vector<std::string> cells =
      with_counts({std::string{host.status.word()},
                   formatted("{:.2f}", host.values.at(config::kCpuf).measured.value_or(1)), "-"},
                  host);
  cells.push_back(host.dispatch_window.empty() ? "     -" : host.dispatch_window);
  std::string text =
      formatted("HOST  {}\n{}{}\n{}", host.name, table.header(), table.row(cells),
                " CURRENT LOAD USED FOR SCHEDULING:\n" + scheduling_load_rows(cluster, host) +
                    "\n LOAD THRESHOLD USED FOR SCHEDULING:\n" + threshold_rows(cluster, host));
  if (!host.gpus.empty()) text += formatted("{}\n", gpu_table({&host, 1}, true));
  for (const std::string& fault : host.faults) text += formatted(" HEALTH FAULT: {}\n\n", printable(fault));
  for (const protocol::Close& close : host.closes) {
    if (close.lock.empty() && !close.comment.empty())
      text += formatted(" ADMIN ACTION COMMENT: \"{}\"\n\n", printable(close.comment));
    if (close.lock.empty()) continue;
    text += printable(formatted(" CLOSED WITH LOCK <{}> by <{}> at {}: \"{}\"", close.lock, close.user,
                                short_time(close.time), close.comment)) +
            "\n\n";
  }
  return text;
}

CustomOutput::Record host_record(const HostView& host) {
  std::vector<std::string> comments;
  for (const protocol::Close& close : host.closes) comments.push_back(close.comment);
  std::erase(comments, "");
  CustomOutput::Record record{{"host_name", host.name},
                              {"status", std::string{host.status.word()}},
                              {"jl_u", ""},
                              {"dispatch_window", host.dispatch_window},
                              {"comments", join(comments, "; ")}};
  const std::vector<std::string> counts = with_counts({}, host);
  for (std::size_t at = 0; at < counts.size(); ++at)
    record.emplace_back(lower(kCountTitles.at(at)), counts[at]);
  return record;
}

Result<Output> bhosts(const Arguments& arguments, const Environment& environment) {
  const auto custom = NW_TRY(CustomOutput::from(arguments, host_record({})));
  const protocol::ClusterView cluster = NW_TRY(describe(arguments, environment, arguments.has("s")));
  if (arguments.has("s")) return Output{pool_table(cluster, arguments.operands, true)};
  if (arguments.has("gpu") && custom) return fail("-gpu cannot be used with -o");
  if (arguments.has("gpu")) return Output{gpu_table(cluster.hosts, !arguments.has("noheader"))};
  const bool is_long = arguments.has("l") || arguments.has("aff");
  const bool is_wide = arguments.has("w");
  const FixedWidthTable table =
      with_count_columns({{"HOST_NAME", 18}, {"STATUS", is_wide ? 15 : 12}, {"JL/U", -4}}, false);
  std::string text = is_long || arguments.has("noheader") ? "" : table.header();
  std::vector<CustomOutput::Record> records;
  for (const HostView& host : cluster.hosts) {
    records.push_back(host_record(host));
    text += is_long
                ? long_host_text(cluster, host)
                : table.row(with_counts({host.name,
                                         std::string{host.status.word().substr(
                                             0, is_wide ? std::string::npos : host.status.word().find('_'))},
                                         "-"},
                                        host));
    if (arguments.has("aff")) text += cores_block(host, environment);
  }
  return Output{custom ? custom->text("bhosts", "HOSTS", records) : text};
}

}  // namespace

constexpr LsfCommand kBhosts{.name = "bhosts",
                             .operands = "[HOST|GROUP]...",
                             .summary = "Shows each host's status and job slots",
                             .flags = kBhostsFlags,
                             .run = bhosts,
                             .unsupported = "a alloc attr e R rc X x"};

}  // namespace nodeward::lsf_commands
