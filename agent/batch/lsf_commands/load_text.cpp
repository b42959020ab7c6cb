#include "agent/batch/lsf_commands/load_text.hpp"

#include "agent/base/text.hpp"
#include "agent/batch/net/client.hpp"

namespace nodeward::lsf_commands {
namespace {

struct IndexColumn {
  std::size_t resource;
  int width;
  std::string_view nothing = "-";
};

// Two rows of figures under the indices' names.
std::string index_rows(const protocol::ClusterView& cluster, const protocol::HostView& host,
                       const std::vector<IndexColumn>& indices, bool shows_thresholds) {
  if (indices.empty()) return "";
  std::vector<Column> columns{{"", shows_thresholds ? 10 : 12}};
  std::vector<std::string> first{shows_thresholds ? " loadSched" : " Total"};
  std::vector<std::string> second{shows_thresholds ? " loadStop" : " Reserved"};
  for (const auto& [at, min_width, nothing] : indices) {
    const int width = std::max(min_width, static_cast<int>(cluster.resources[at].name.size()));
    const protocol::ValueView& value = host.values.at(at);
    const auto cell = [&, resource = at, dash = nothing](std::optional<double> number) {
      return number ? index_text(resource, number, width) : std::string{dash};
    };
    columns.push_back({cluster.resources[at].name, -width});
    first.push_back(shows_thresholds     ? cell(value.threshold)
                    : value.text.empty() ? cell(value.for_scheduling)
                                         : value.text);
    second.push_back(
        cell(shows_thresholds || at == config::kSlots ? std::nullopt : std::optional{value.reserved}));
  }
  const FixedWidthTable table{columns};
  return table.header() + table.row(first) + table.row(second) + "\n";
}

}  // namespace

std::string size_text(std::optional<double> mb, double largest_in_mb) {
  if (!mb) return "-";
  double value = *mb;
  std::string_view units = "MGTP";
  for (; value > largest_in_mb && units.size() > 1; units.remove_prefix(1)) value /= 1024;
  return formatted("{:.0f}{}", std::floor(value), units.front());
}

std::string index_text(std::size_t resource, std::optional<double> value, int width) {
  using namespace config;
  if (!value) return "-";
  if (resource == kUt) return formatted("{:.0f}%", *value * 100);
  if (resource == kTmp || resource == kSwp || resource == kMem) return size_text(value, 9999);
  const bool is_whole = resource == kIo || resource == kLs || resource == kIt || resource == kSlots;
  for (std::string text : {formatted("{:.{}f}", *value, is_whole ? 0 : 1), formatted("{:.0f}", *value)}) {
    if (std::ssize(text) <= std::abs(width)) return text;
  }
  return formatted("{:.0e}", *value);
}

std::vector<std::size_t> external_indices(const protocol::ClusterView& cluster) {
  std::vector<std::size_t> positions;
  for (std::size_t at = config::kBuiltInCount; at < cluster.resources.size(); ++at) {
    if (cluster.resources[at].is_dynamic && !cluster.resources[at].is_shared) positions.push_back(at);
  }
  return positions;
}

std::string scheduling_load_rows(const protocol::ClusterView& cluster, const protocol::HostView& host) {
  using namespace config;
  const std::vector<IndexColumn> built_in{{kR15s, 5}, {kR1m, 5}, {kR15m, 5}, {kUt, 5},
                                          {kPg, 5},   {kIo, 5},  {kLs, 4},   {kIt, 5},
                                          {kTmp, 5},  {kSwp, 5}, {kMem, 5},  {kSlots, 6}};
  std::vector<IndexColumn> external;
  for (const std::size_t at : external_indices(cluster)) external.push_back({at, 6});
  return index_rows(cluster, host, built_in, false) + index_rows(cluster, host, external, false);
}

std::string threshold_rows(const protocol::ClusterView& cluster, const protocol::HostView& host) {
  using namespace config;
  const std::vector<IndexColumn> built_in{{kR15s, 4, "- "}, {kR1m, 5, "- "}, {kR15m, 5, "- "}, {kUt, 4},
                                          {kPg, 7},         {kIo, 5},        {kLs, 4},         {kIt, 5},
                                          {kTmp, 6, "- "},  {kSwp, 6, "- "}, {kMem, 6, "- "}};
  std::vector<IndexColumn> external;
  for (const std::size_t at : external_indices(cluster))
    external.push_back({at, external.empty() ? 6 : 7, "- "});
  return index_rows(cluster, host, built_in, true) + index_rows(cluster, host, external, true);
}

std::string pool_table(const protocol::ClusterView& cluster, const std::vector<std::string>& names,
                       bool for_scheduling) {
  std::vector<Column> columns{
      {"RESOURCE", 20}, {for_scheduling ? "TOTAL" : "VALUE", -10}, {"      LOCATION"}};
  if (for_scheduling) columns.insert(columns.begin() + 2, {"RESERVED", -14});
  const FixedWidthTable table{columns};
  std::string text = table.header();
  for (const auto& [resource, value, hosts] : cluster.pools) {
    if (!names.empty() && !contains(names, resource)) continue;
    const auto number = for_scheduling ? value.for_scheduling : value.measured;
    std::vector<std::string> cells{
        resource, value.text.empty() ? index_text(config::kBuiltInCount, number, 10) : value.text,
        "      " + join(hosts, " ")};
    if (for_scheduling)
      cells.insert(cells.begin() + 2, index_text(config::kBuiltInCount, value.reserved, 10));
    text += table.row(cells);
  }
  return text;
}

Result<protocol::ClusterView> describe(const Arguments& arguments, const Environment& environment,
                                       bool not_hosts) {
  return net::ask<protocol::ClusterView>(
      environment, protocol::DescribeCluster{
                       not_hosts || arguments.operands.empty() ? "all" : join(arguments.operands, " "),
                       arguments.has("aff")});
}

Result<protocol::ClusterView> describe_without_hosts(const Environment& environment) {
  return net::ask<protocol::ClusterView>(environment, protocol::DescribeCluster{"none"});
}

}  // namespace nodeward::lsf_commands
