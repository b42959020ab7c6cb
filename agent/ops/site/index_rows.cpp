#include "agent/ops/site/index_rows.hpp"

#include "agent/base/text.hpp"
#include "agent/lsf/syntax/resource_rows.hpp"

namespace nodeward::site {
namespace {

constexpr std::string_view kNameColumn = "RESOURCENAME";
constexpr std::size_t kNewColumnWidth = 10;

Result<std::optional<syntax::Row>> find_row(const syntax::Document& document, std::string_view section_name,
                                            std::string_view name) {
  for (const syntax::Section& section : document.sections) {
    if (!equal_ignoring_case(section.name, section_name)) continue;
    const syntax::Table table = syntax::parse_table(section);
    for (const syntax::Row& row : table.rows) {
      if (row[kNameColumn] == name) return std::optional{row};
    }
    // LSF drops a malformed row with only a line in its log, so the administrator believes it to be in force.
    for (const syntax::Line& line : section.lines) {
      const auto mistake = std::ranges::find_if(
          table.mistakes, [&](const Error& each) { return each.message.starts_with(line.where + ":"); });
      if (mistake == table.mistakes.end()) continue;
      if (contains(words(line.text), name)) return *mistake;
      if (&line == &section.lines.front()) return Error{mistake->message, kWrongHeader};
    }
  }
  return std::optional<syntax::Row>{};
}

const char* increasing_letter(const elim::Index& index) { return index.increasing ? "Y" : "N"; }

}  // namespace

Result<bool> is_declared(const syntax::Document& shared, const elim::Index& index) {
  const std::optional<syntax::Row> found = NW_TRY(find_row(shared, "Resource", index.name));
  if (!found) return false;
  const syntax::Row& row = *found;
  const syntax::ResourceRow cells = syntax::read_resource_row(row);
  if (!cells.type || *cells.type != syntax::ResourceType::numeric)
    return row.line.mistake("{} is not a number, so LSF drops its values; make its TYPE Numeric", index.name);
  if (!cells.interval || !*cells.interval)
    return row.line.mistake("{} is static, so LSF drops its values; make its INTERVAL 60", index.name);
  if (!cells.increasing || *cells.increasing != index.increasing) {
    return row.line.mistake("order[{}] would put the worst host first; make its INCREASING {}", index.name,
                            increasing_letter(index));
  }
  return true;
}

Result<bool> is_mapped(const syntax::Document& cluster, const elim::Index& index) {
  const std::optional<syntax::Row> found = NW_TRY(find_row(cluster, "ResourceMap", index.name));
  if (!found) return false;
  if (syntax::is_mapped_to_each_host(*found)) return true;
  return found->line.mistake("{} has one value for several hosts; make its LOCATION [default]", index.name);
}

std::vector<RowCell> declaration_of(const elim::Index& index, int interval_seconds) {
  return {{kNameColumn, std::string{index.name}},
          {"TYPE", "Numeric"},
          {"INTERVAL", std::to_string(interval_seconds)},
          {"INCREASING", increasing_letter(index)},
          {"CONSUMABLE", "Y", false},
          {"DESCRIPTION", formatted("({})", index.meaning)}};
}

std::vector<RowCell> mapping_of(const elim::Index& index) {
  return {{kNameColumn, std::string{index.name}}, {"LOCATION", "[default]"}};
}

const syntax::Section* section_for(const syntax::Document& document, std::string_view name,
                                   std::span<const RowCell> cells) {
  const syntax::Section* last = nullptr;
  for (const syntax::Section& section : document.sections) {
    if (!equal_ignoring_case(section.name, name)) continue;
    const std::vector<std::string> columns = syntax::parse_table(section).columns;
    const auto has_column = [&](const RowCell& cell) {
      return !cell.is_required || std::ranges::any_of(columns, [&](const std::string& column) {
        return equal_ignoring_case(column, cell.column);
      });
    };
    if (columns.empty() || std::ranges::all_of(cells, has_column)) last = &section;
  }
  return last;
}

Result<> check_header(const syntax::Section& section, const syntax::Table& table) {
  if (!table.mistakes.empty() &&
      table.mistakes.front().message.starts_with(section.lines.front().where + ":"))
    return table.mistakes.front();
  return Ok{};
}

std::optional<std::size_t> find_column(const syntax::Table& table, std::string_view name) {
  const auto found = std::ranges::find_if(
      table.columns, [&](const std::string& each) { return equal_ignoring_case(each, name); });
  return found == table.columns.end()
             ? std::nullopt
             : std::optional{static_cast<std::size_t>(found - table.columns.begin())};
}

std::string_view find_cell(std::string_view line, std::size_t column) {
  constexpr std::string_view kBlanks = " \t";
  for (std::size_t start = line.find_first_not_of(kBlanks);
       start < line.size() && line[start] != '#' && line[start] != '\\';) {
    const std::size_t end = line.find_first_of(" \t#", line[start] == '(' ? line.find(')', start) : start);
    const std::size_t next = line.find_first_not_of(kBlanks, end);
    if (column-- == 0) return line.substr(start, next - start);
    start = next;
  }
  return {};
}

std::string header_for(std::span<const RowCell> cells) {
  std::string header;
  for (const RowCell& cell : cells) {
    if (cell.is_required) header += formatted("{:<{}}  ", cell.column, kNewColumnWidth);
  }
  return std::string{trim(header)};
}

std::string fit_row(std::span<const RowCell> cells, std::span<const std::string> columns,
                    std::string_view header, std::string_view indent) {
  std::string row{indent};
  std::size_t header_at = 0;
  for (const std::string& column : columns) {
    const std::size_t start = header.find(column, header_at);
    if (&column != &columns.front()) {
      const bool is_there = start != std::string_view::npos;  // a header may be continued on the next line
      const auto tabs = is_there ? std::ranges::count(header.substr(header_at, start - header_at), '\t') : 0;
      const std::size_t blanks = is_there && start > row.size() ? start - row.size() : 1;
      row += tabs > 0 ? std::string(static_cast<std::size_t>(tabs), '\t') : std::string(blanks, ' ');
    }
    if (start != std::string_view::npos) header_at = start + column.size();
    const auto cell = std::ranges::find_if(
        cells, [&](const RowCell& each) { return equal_ignoring_case(each.column, column); });
    row += cell != cells.end() ? cell->value : "()";
  }
  return row;
}

}  // namespace nodeward::site
