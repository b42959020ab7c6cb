// Keeps new jobs off a host with faults, by a scheduling threshold in lsb.hosts. Unlike select[], a threshold
// passes a host that does not report the index. Without its second half, it suspends no job.
#include "agent/base/text.hpp"
#include "agent/ops/setup/setup.hpp"
#include "agent/ops/site/index_rows.hpp"

namespace nodeward::setup {
namespace {

// volclava calls a host busy at its threshold, and IBM LSF above it.
constexpr const char* kThreshold = "0.5";

// It becomes the second column, because a row may leave out its last ones.
Result<> add_column(Planning& planning, const syntax::Section& section) {
  for (const syntax::Line& line : section.lines) {
    const std::string_view value = &line == &section.lines.front() ? health::kFaultsIndex : kThreshold;
    const bool is_alone = words(line.text).size() == 1;
    NW_TRY(planning.edit_cell(line, is_alone ? 0 : 1, [&](std::string_view cell) {
      return is_alone ? formatted("{} {}{}", trim(cell), value, cell.substr(trim(cell).size()))
                      : formatted("{:<8}{}", value, cell);
    }));
  }
  return Ok{};
}

Result<> fill_column(Planning& planning, const syntax::Table& table, std::size_t column) {
  for (const syntax::Row& row : table.rows) {
    const std::string value = row[health::kFaultsIndex];
    if (value.empty()) NW_TRY(planning.set_cell(row.line, column, kThreshold));
    if (contains(value, '/') && !value.ends_with('/'))
      return row.line.mistake("the threshold after the slash would suspend running jobs; write {} for faults",
                              kThreshold);
  }
  return Ok{};
}

}  // namespace

Result<> plan_health_threshold(Planning& planning) {
  const site::SiteFile file = NW_TRY(planning.site.hosts);
  bool has_table = false;
  for (const syntax::Section& section : file.document.sections) {
    if (!equal_ignoring_case(section.name, "Host") || section.lines.size() < 2) continue;
    has_table = true;
    const syntax::Table table = syntax::parse_table(section);
    if (!site::find_column(table, "HOST_NAME"))
      return section.lines.front().mistake("this should be the header line, with HOST_NAME");
    NW_TRY(site::check_header(section, table));
    const auto column = site::find_column(table, health::kFaultsIndex);
    NW_TRY(column ? fill_column(planning, table, *column) : add_column(planning, section));
  }
  if (has_table) return Ok{};
  return fail(
      "{} has no Host table to hold the threshold. Add one, with a row `default` and the MXJ that you want",
      printable(file.path));
}

Result<> remove_health_threshold(Planning& planning, const site::SiteFile& hosts) {
  for (const syntax::Section& section : hosts.document.sections) {
    const syntax::Table table = syntax::parse_table(section);
    const auto column = site::find_column(table, health::kFaultsIndex);
    if (!equal_ignoring_case(section.name, "Host") || !column || !site::find_column(table, "HOST_NAME"))
      continue;
    for (const syntax::Line& line : section.lines)
      NW_TRY(planning.edit_cell(line, *column, [](std::string_view /*cell*/) { return std::string{}; }));
  }
  return Ok{};
}

}  // namespace nodeward::setup
