#include "agent/ops/backends/host_reports.hpp"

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
  if (const int faults = value(health::kFaultsIndex).value_or(0); faults > 0)
    host.sickness = counted(static_cast<std::size_t>(faults), "fault");
  if (has_versions) host.version = value(elim::kVersionIndex).value_or(0);
  if (const auto minute = value(elim::kClockIndex)) {
    const int age = (elim::clock_minute(now) - *minute + elim::kClockMinutes + kMinutesAClockMayLead) %
                    elim::kClockMinutes;
    host.age = std::chrono::minutes{age - kMinutesAClockMayLead};
  }
  return host;
}

Result<ClusterReport> lsf_reports(const ProgramRunner& runner, std::time_t now) {
  // -l lists every index, but cuts the hosts' names. volclava does not take it together with -w.
  const std::string all = NW_TRY(runner.output_of({"lsload", "-l"}));
  std::vector<std::string_view> columns = words(std::string_view{all}.substr(0, all.find('\n')));
  std::erase_if(columns,
                [](std::string_view name) { return name != "r1m" && elim::find_index(name) == nullptr; });
  const std::string table = NW_TRY(runner.output_of({"lsload", "-w", "-I", join(columns, ":")}));
  ClusterReport cluster;
  for (const std::string_view index : {health::kFaultsIndex, elim::kVersionIndex, elim::kClockIndex}) {
    if (!contains(columns, index)) cluster.missing_indices.emplace_back(index);
  }
  for (const lsf::Cells& row : NW_TRY(lsf::parse_columns(table, "HOST_NAME").within("lsload")))
    cluster.hosts.push_back(report_in(row, contains(columns, elim::kVersionIndex), now));
  return cluster;
}

Result<ClusterReport> slurm_reports(const ProgramRunner& runner) {
  ClusterReport cluster;
  for (const slurm::Node& node : NW_TRY(slurm::list_nodes(runner))) {
    const bool is_sick = node.is_closed && node.reason.starts_with(slurm::kHealthMark);
    // A node whose jobs keep its disk busy has no feature of ours.
    cluster.hosts.push_back({.name = node.name,
                             .is_up = node.responds,
                             .reports = is_sick || node.allocated_cpus > 0 ||
                                        std::ranges::any_of(node.features, slurm::is_our_feature),
                             .sickness = is_sick ? node.reason.substr(slurm::kHealthMark.size()) : ""});
  }
  return cluster;
}

// An agent that falls silent is unavailable at once, so none is stale.
Result<ClusterReport> own_reports(const Environment& environment) {
  const auto view = NW_TRY(net::ask<protocol::ClusterView>(environment, protocol::DescribeCluster{}));
  ClusterReport cluster;
  if (std::ranges::count(view.resources, health::kFaultsIndex, &protocol::ResourceView::name) == 0)
    cluster.missing_indices.emplace_back(health::kFaultsIndex);
  for (const protocol::HostView& host : view.hosts) {
    cluster.hosts.push_back({host.name, host.status != placement::HostStatus::unavailable, true,
                             join(host.faults, "; "), elim::version_number(host.release)});
  }
  return cluster;
}

}  // namespace

Result<ClusterReport> ask_for_reports(settings::SchedulerKind scheduler, const ProgramRunner& runner,
                                      std::time_t now) {
  return is_lsf(scheduler)                             ? lsf_reports(runner, now)
         : scheduler == settings::SchedulerKind::slurm ? slurm_reports(runner)
                                                       : own_reports(runner.environment);
}

}  // namespace nodeward::backends
