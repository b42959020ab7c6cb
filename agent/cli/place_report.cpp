#include "agent/cli/place_report.hpp"

#include "agent/base/json.hpp"
#include "agent/base/table.hpp"
#include "agent/base/text.hpp"
#include "agent/batch/placement/spread.hpp"

namespace nodeward::cli {
namespace {

using placement::HostShare;
using placement::Obstacle;
using placement::Snapshot;
using placement::Spread;

constexpr std::size_t kMaxUnitsDrawn = 24;  // beyond this, only those that the job uses
constexpr std::int64_t kWidestBar = 48;

struct UnitRow {
  std::size_t unit = 0;
  std::int64_t free = 0;
  std::int64_t slots = 0;
};

std::span<const HostShare> shares_of(const PlaceOutcome& outcome) {
  return outcome.placement ? std::span{outcome.placement->shares} : std::span<const HostShare>{};
}

// Says in `left_out` how many it leaves out.
std::vector<UnitRow> unit_rows(const Snapshot& snapshot, std::size_t level, std::span<const Spread> spreads,
                               std::string& left_out) {
  std::vector<UnitRow> rows(snapshot.units.size());
  for (std::size_t unit = 0; unit < rows.size(); ++unit) rows[unit].unit = unit;
  for (const placement::Host& host : snapshot.hosts) {
    if (const auto unit = unit_at(snapshot, host, level)) {
      rows[*unit].slots += host.slots;
      rows[*unit].free += host.status == placement::HostStatus::ok ? host.free : 0;
    }
  }
  std::erase_if(rows, [&](const UnitRow& row) { return snapshot.units[row.unit].level != level; });
  if (rows.size() <= kMaxUnitsDrawn) return rows;
  const std::size_t unused = std::erase_if(rows, [&](const UnitRow& row) {
    return std::ranges::all_of(spreads, [&](const Spread& spread) { return spread.slots[row.unit] == 0; });
  });
  if (unused > 0) left_out = formatted("Not shown: {} without a share.\n", counted(unused, "unit"));
  return rows;
}

std::string unit_chart(const Snapshot& snapshot, const Spread& spread, std::size_t level) {
  std::string left_out;
  const std::vector<UnitRow> rows = unit_rows(snapshot, level, {&spread, 1}, left_out);
  std::int64_t scale = 1;
  for (const UnitRow& row : rows) scale = std::max(scale, (row.slots + kWidestBar - 1) / kWidestBar);
  const auto marks = [&](std::int64_t slots) {
    return static_cast<std::size_t>((slots + scale - 1) / scale);
  };

  TextTable table{"lrrl"};
  table.add({"UNIT", "FREE", "JOB",
             "# job  . free  - taken" + (scale > 1 ? formatted("  ({} slots a mark)", scale) : "")});
  for (const UnitRow& row : rows) {
    std::string bar(marks(spread.slots[row.unit]), '#');
    bar.resize(marks(row.free), '.');
    bar.resize(marks(row.slots), '-');
    table.add({snapshot.units[row.unit].name, std::to_string(row.free),
               std::to_string(spread.slots[row.unit]), bar});
  }
  return table.text() + left_out;
}

std::string host_table(const Snapshot& snapshot, std::span<const HostShare> shares) {
  const bool has_cpus = !shares.front().tasks.empty();
  TextTable table{has_cpus ? "lrl" : "lr"};
  const auto add = [&](std::vector<std::string> cells) {
    if (!has_cpus) cells.pop_back();
    table.add(std::move(cells));
  };
  add({"HOST", "SLOTS", "CPUS"});
  for (const HostShare& share : shares)
    add({snapshot.hosts[share.host].name, std::to_string(share.slots),
         union_of(share.tasks).allocated.ranges()});
  return table.text();
}

std::string obstacles_text(std::span<const Obstacle> obstacles) {
  std::string text;
  for (const Obstacle& obstacle : obstacles) {
    const auto hosts = static_cast<std::size_t>(obstacle.hosts);
    text += formatted("  {}{}: {}\n", printable(obstacle.clause),
                      hosts > 0 ? " removed " + counted(hosts, "host") : "", obstacle.summary);
    for (const std::string& detail : obstacle.details) text += formatted("    {}\n", printable(detail));
  }
  return text;
}

Json outcome_object(const Snapshot& snapshot, const PlaceOutcome& outcome, std::size_t level) {
  Json json{{"hosts", Json::array()}};
  if (!outcome.policy.empty()) json["policy"] = outcome.policy;
  for (const HostShare& share : shares_of(outcome)) {
    json["hosts"].push_back({{"name", snapshot.hosts[share.host].name}, {"slots", share.slots}});
    if (!share.tasks.empty()) json["hosts"].back()["cpus"] = union_of(share.tasks).allocated.ids();
  }
  if (!outcome.placement) {
    Json& obstacles = json["obstacles"] = Json::array();
    for (const Obstacle& each : outcome.obstacles)
      obstacles.push_back({{"clause", each.clause},
                           {"hosts", each.hosts},
                           {"summary", each.summary},
                           {"details", each.details}});
    return json;
  }
  if (snapshot.units.empty()) return json;

  const Spread spread = spread_of(snapshot, shares_of(outcome), level);
  Json& units = json["compute_units"] = Json::array();
  for (std::size_t unit = 0; unit < spread.slots.size(); ++unit) {
    if (spread.slots[unit] > 0)
      units.push_back({{"name", snapshot.units[unit].name}, {"slots", spread.slots[unit]}});
  }
  json["cross_unit_pairs"] = spread.crossing_pairs;
  return json;
}

}  // namespace

std::string outcome_text(const Snapshot& snapshot, const PlaceOutcome& outcome, std::size_t level) {
  if (!outcome.placement) return "The job does not fit.\n" + obstacles_text(outcome.obstacles);
  std::string text = host_table(snapshot, shares_of(outcome));
  if (snapshot.units.empty()) return text;
  text += '\n';
  text += unit_chart(snapshot, spread_of(snapshot, shares_of(outcome), level), level);
  text += '\n';
  for (std::size_t each = 0; each < snapshot.unit_types.size(); ++each) {
    const Spread spread = spread_of(snapshot, shares_of(outcome), each);
    text += formatted("{}: {}, {} cross-unit pairs of {}\n", printable(snapshot.unit_types[each]),
                      counted(static_cast<std::size_t>(spread.units), "unit"), spread.crossing_pairs,
                      spread.pairs);
  }
  return text;
}

std::string outcome_json(const Snapshot& snapshot, const PlaceOutcome& outcome, std::size_t level) {
  return json_text(outcome_object(snapshot, outcome, level)) + "\n";
}

std::string comparison_text(const Snapshot& snapshot, std::span<const PlaceOutcome> outcomes,
                            std::size_t level) {
  std::vector<Spread> spreads;
  std::vector<std::string> header{"UNIT", "FREE"};
  std::map<std::string, std::vector<std::string_view>> policies_by_cause;
  for (const PlaceOutcome& outcome : outcomes) {
    spreads.push_back(spread_of(snapshot, shares_of(outcome), level));
    header.emplace_back(outcome.policy);
    if (!outcome.placement) policies_by_cause[obstacles_text(outcome.obstacles)].push_back(outcome.policy);
  }
  std::string refusals;
  for (const auto& [cause, policies] : policies_by_cause)
    refusals += formatted("\nThe job does not fit under {}.\n{}", join(policies, ", "), cause);
  TextTable table{"lr" + std::string(outcomes.size(), 'r')};
  table.add(std::move(header));
  const auto add = [&](std::vector<std::string> cells, const auto& figure_of) {
    for (const Spread& spread : spreads)
      cells.push_back(spread.units > 0 ? std::to_string(figure_of(spread)) : "-");
    table.add(std::move(cells));
  };
  std::string left_out;
  for (const UnitRow& row : unit_rows(snapshot, level, spreads, left_out)) {
    add({snapshot.units[row.unit].name, std::to_string(row.free)},
        [&](const Spread& spread) { return spread.slots[row.unit]; });
  }
  add({"units", ""}, [](const Spread& spread) { return spread.units; });
  add({"cross-unit pairs", ""}, [](const Spread& spread) { return spread.crossing_pairs; });
  return table.text() + left_out + refusals;
}

std::string comparison_json(const Snapshot& snapshot, std::span<const PlaceOutcome> outcomes,
                            std::size_t level) {
  Json policies = Json::array();
  for (const PlaceOutcome& outcome : outcomes) policies.push_back(outcome_object(snapshot, outcome, level));
  return json_text({{"policies", policies}}) + "\n";
}

}  // namespace nodeward::cli
