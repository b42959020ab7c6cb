#include "agent/ops/backends/host_reports.hpp"

#include "agent/base/options.hpp"
#include "agent/base/text.hpp"
#include "agent/batch/net/client.hpp"
#include "agent/ops/backends/lsf_output.hpp"
#include "agent/ops/backends/slurm_node.hpp"
#include "agent/ops/backends/slurm_output.hpp"
#include "elim/indices.hpp"

namespace nodeward::backends {
namespace {

constexpr int kMinutesAClockMayLead = 5;

HostReport report_in(const lsf::Cells& row, bool has_versions, std::time_t now) {
  const auto value = [&](std::string_view index) -> std::optional<int> {
    const auto cell = row.find(index);
    const auto number = cell == row.end() ? std::nullopt : lsf::parse_load(cell->second);
    // IBM's LIM may pass on the number with which we withdraw a value.
    return number && std::abs(*number) < 2e9 ? std::optional{static_cast<int>(*number)} : std::nullopt;
  };
  HostReport host{.name = row.at("HOST_NAME"),
                  .is_up = row.contains("status") && row.at("status") != "unavail"};
  host.reports = std::ranges::any_of(elim::all_indices(),
                                     [&](const elim::Index& index) { return value(index.name).has_value(); });
  host.is_sick = value(health::kFaultsIndex) > 0;
  host.checks = elim::checks_in(value(health::kFailingIndex).value_or(0));
  // The count has the fault `start` too, and the set has not.
  if (host.is_sick && value(health::kFailingIndex) == 0) host.checks = {"start"};
  if (const auto mark = value(elim::kSettingsIndex)) host.settings = settings::SettingsMark::of(*mark);
  if (has_versions) host.version = value(elim::kVersionIndex).value_or(0);
  if (const auto minute = value(elim::kClockIndex)) {
    const int age = (elim::clock_minute(now) - *minute + elim::kClockMinutes + kMinutesAClockMayLead) %
                    elim::kClockMinutes;
    host.age = std::chrono::minutes{age - kMinutesAClockMayLead};
  }
  return host;
}

// From texts such as "mount /scratch: expected it writable, ...".
void take_causes(HostReport& host, const std::vector<std::string>& causes) {
  if (causes.empty()) return;
  if (!std::exchange(host.is_sick, true)) host.checks.clear();
  host.causes = join(causes, "; ");
  for (const std::string& cause : causes) {
    const std::string check = cause.substr(0, cause.find_first_of(" :"));
    if (contains(words(health::kCheckBits), check) && !contains(host.checks, check))
      host.checks.push_back(check);
  }
}

void add_batch_facts(const std::vector<lsf::BatchHost>& batch_hosts, ClusterReport& cluster) {
  std::map<std::string_view, HostReport*> by_name;
  for (HostReport& host : cluster.hosts) by_name[host.name] = &host;
  for (const lsf::BatchHost& batch : batch_hosts) {
    HostReport* const host = by_name[batch.name];
    if (host == nullptr) continue;
    if (batch.status == placement::HostStatus::closed_by_administrator) host->close = batch.comment;
    // IBM's bhosts leaves out an index that has no threshold.
    const auto threshold = batch.thresholds.find(health::kFaultsIndex);
    host->ignores_faults = !contains(cluster.missing_indices, health::kFaultsIndex) &&
                           (threshold == batch.thresholds.end() || !lsf::parse_load(threshold->second));
  }
}

Result<ClusterReport> lsf_reports(const ProgramRunner& runner, std::time_t now) {
  // -l lists every index, but cuts the hosts' names. volclava does not take it together with -w.
  const std::string all = NW_TRY(runner.output_of({"lsload", "-l"}));
  std::vector<std::string_view> columns = words(std::string_view{all}.substr(0, all.find('\n')));
  std::erase_if(columns,
                [](std::string_view name) { return name != "r1m" && elim::find_index(name) == nullptr; });
  const std::string table = NW_TRY(runner.output_of({"lsload", "-w", "-I", join(columns, ":")}));
  ClusterReport cluster;
  for (const std::string_view index : elim::kHealthIndices) {
    if (!contains(columns, index)) cluster.missing_indices.emplace_back(index);
  }
  for (const lsf::Cells& row : NW_TRY(lsf::parse_columns(table, "HOST_NAME").within("lsload")))
    cluster.hosts.push_back(report_in(row, contains(columns, elim::kVersionIndex), now));
  const auto batch_hosts = runner.read({"bhosts", "-l"}, lsf::parse_hosts);
  if (batch_hosts) add_batch_facts(*batch_hosts, cluster);
  if (!batch_hosts) cluster.trouble = batch_hosts.error().message;
  return cluster;
}

Result<ClusterReport> slurm_reports(const ProgramRunner& runner, std::time_t now) {
  std::map<std::string, lsf::Cells, std::less<>> states;
  const std::string comments =
      runner.output_of({"sinfo", "--all", "--Node", "--noheader", "--Format=NodeList:0|,Comment:0"})
          .value_or("");
  for (std::string_view line : split(comments, '\n')) {
    lsf::Cells& cells = states[std::string{take_until(line, '|')}];
    for (std::string_view word : words(line.starts_with(slurm::kCommentMark) ? line : "")) {
      const std::string name{take_until(word, '=')};
      cells[name] = word;
    }
  }
  ClusterReport cluster;
  for (const slurm::Node& node : NW_TRY(slurm::list_nodes(runner))) {
    lsf::Cells& cells = states[node.name];
    cells["HOST_NAME"] = node.name;
    HostReport& host = cluster.hosts.emplace_back(report_in(cells, cells.contains(elim::kVersionIndex), now));
    host.is_up = node.responds;
    if (node.is_closed) host.close = node.reason;
    if (host.close.starts_with(slurm::kHealthMark)) {
      constexpr std::string_view kFirst = "the first: ";
      const std::size_t first = host.close.find(kFirst);
      take_causes(host, {host.close.substr(first == std::string::npos ? slurm::kHealthMark.size()
                                                                      : first + kFirst.size())});
    }
    // A node whose jobs keep its disk busy has no feature of ours.
    host.reports |=
        host.is_sick || node.allocated_cpus > 0 || std::ranges::any_of(node.features, slurm::is_our_feature);
  }
  return cluster;
}

// An agent that falls silent is unavailable at once, so none is stale.
Result<ClusterReport> own_reports(const Environment& environment) {
  const auto view = NW_TRY(net::ask<protocol::ClusterView>(environment, protocol::DescribeCluster{}));
  ClusterReport cluster;
  for (const std::string_view index : {health::kFaultsIndex, health::kFailingIndex, elim::kSettingsIndex}) {
    if (std::ranges::count(view.resources, index, &protocol::ResourceView::name) == 0)
      cluster.missing_indices.emplace_back(index);
  }
  for (const protocol::HostView& seen : view.hosts) {
    lsf::Cells cells{{"HOST_NAME", seen.name}};
    for (std::size_t at = 0; at < std::min(seen.values.size(), view.resources.size()); ++at) {
      if (const auto value = seen.values[at].measured)
        cells[view.resources[at].name] = formatted("{}", *value);
    }
    cells.erase(std::string{elim::kClockIndex});
    HostReport& host = cluster.hosts.emplace_back(report_in(cells, false, 0));
    host.is_up = seen.status != placement::HostStatus::unavailable;
    host.reports = true;
    host.version = elim::version_number(seen.release);
    take_causes(host, seen.faults);
    for (const protocol::Close& close : seen.closes)
      host.close += formatted("{}: {} ", close.lock, close.comment);
  }
  return cluster;
}

}  // namespace

std::string state_of_node(const health::Examination& found, settings::SettingsMark mark) {
  return formatted("{}={} {}={} {}={} {}={}", health::kFaultsIndex, found.faults.size(),
                   health::kFailingIndex,
                   elim::failing_bits(found.faults.empty() ? found.warnings : found.faults),
                   elim::kSettingsIndex, mark.number(), elim::kVersionIndex, elim::version_number(version()));
}

Result<ClusterReport> ask_for_reports(settings::SchedulerKind scheduler, const ProgramRunner& runner,
                                      std::time_t now) {
  return is_lsf(scheduler)                             ? lsf_reports(runner, now)
         : scheduler == settings::SchedulerKind::slurm ? slurm_reports(runner, now)
                                                       : own_reports(runner.environment);
}

}  // namespace nodeward::backends
