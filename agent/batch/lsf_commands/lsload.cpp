#include <array>

#include "agent/base/text.hpp"
#include "agent/batch/lsf_commands/load_text.hpp"

namespace nodeward::lsf_commands {
namespace {

constexpr auto kLsloadFlags = std::to_array<Flag>({
    {"l", "", "io and the site's indices too"},
    {"w", "", "room for long host names"},
    {"I", "NAME[:NAME]...", "only those indices, and in their order"},
    {"s", "", "shared resources instead; the operands name them"},
    kFieldsFlag,
    kJsonFlag,
    kNoHeaderFlag,
});

Result<std::vector<std::size_t>> chosen_indices(const protocol::ClusterView& cluster,
                                                const Arguments& arguments) {
  std::vector<std::size_t> all;
  for (std::size_t at = config::kR15s; at <= config::kMem; ++at) all.push_back(at);
  const bool wants_all = arguments.has("l") || arguments.has("I") || arguments.has("o");
  if (wants_all) std::ranges::copy(external_indices(cluster), std::back_inserter(all));
  if (!wants_all) std::erase(all, config::kIo);
  if (!arguments.has("I")) return all;
  std::vector<std::size_t> chosen;
  const std::string list = arguments.last("I").value_or("");
  for (const std::string_view name : split(list, ':')) {
    const auto found =
        std::ranges::find(all, name, [&](std::size_t at) { return cluster.resources.at(at).name; });
    if (found == all.end()) return fail("{}: Bad load index name", printable(name));
    chosen.push_back(*found);
  }
  return chosen;
}

// The idlest first.
void sort_hosts(protocol::ClusterView& cluster, const std::vector<std::size_t>& keys) {
  std::ranges::stable_sort(cluster.hosts, {}, [&](const protocol::HostView& host) {
    std::vector<double> rank{host.status == placement::HostStatus::unavailable ? 1.0 : 0.0};
    for (const std::size_t at : keys) {
      const auto value = host.values.at(at).measured;
      rank.push_back(!value ? HUGE_VAL : cluster.resources[at].increasing ? *value : -*value);
    }
    return rank;
  });
}

std::vector<Column> load_columns(const protocol::ClusterView& cluster,
                                 const std::vector<std::size_t>& indices, const Arguments& arguments) {
  std::vector<Column> columns{{"HOST_NAME", arguments.has("l") || arguments.has("w") ? 22 : 14},
                              {"status", -7}};
  for (const std::size_t at : indices) {
    const std::string& name = cluster.resources[at].name;
    const int width = at >= config::kBuiltInCount ? 6 : at == config::kLs ? 3 : at == config::kUt ? 4 : 5;
    columns.push_back({name, -std::max(width, static_cast<int>(name.size()))});
  }
  return columns;
}

Result<Output> lsload(const Arguments& arguments, const Environment& environment) {
  protocol::ClusterView cluster = NW_TRY(describe(arguments, environment, arguments.has("s")));
  if (arguments.has("s")) return Output{pool_table(cluster, arguments.operands, false)};
  const std::vector<std::size_t> indices = NW_TRY(chosen_indices(cluster, arguments));
  sort_hosts(cluster, arguments.has("I") ? indices : std::vector<std::size_t>{config::kR15s, config::kPg});

  const std::vector<Column> columns = load_columns(cluster, indices, arguments);
  const FixedWidthTable table{columns};
  std::string text = arguments.has("noheader") ? "" : table.header();
  std::vector<CustomOutput::Record> records;
  for (const protocol::HostView& host : cluster.hosts) {
    const bool is_down = host.status == placement::HostStatus::unavailable;
    std::vector<std::string> cells{host.name, is_down ? "unavail" : "ok"};
    for (std::size_t column = 0; column < indices.size() && !is_down; ++column) {
      const protocol::ValueView& value = host.values.at(indices[column]);
      cells.push_back(value.text.empty()
                          ? index_text(indices[column], value.measured, columns[column + 2].width)
                          : value.text);
    }
    text += table.row(cells);
    CustomOutput::Record& record = records.emplace_back();
    for (std::size_t at = 0; at < cells.size(); ++at)
      record.emplace_back(columns[at].title, cells[at] == "-" ? "" : cells[at]);
  }
  CustomOutput::Record blank;
  for (const Column& column : columns) blank.emplace_back(lower(column.title), "");
  const auto custom = NW_TRY(CustomOutput::from(arguments, blank));
  return Output{custom ? custom->text("lsload", "HOSTS", records) : text};
}

}  // namespace

constexpr LsfCommand kLsload{.name = "lsload",
                             .operands = "[HOST]...",
                             .summary = "Shows each host's load as measured, without reservations",
                             .flags = kLsloadFlags,
                             .run = lsload,
                             .unsupported = "E gpu gpuload N n R"};

}  // namespace nodeward::lsf_commands
