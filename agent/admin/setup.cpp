#include "agent/admin/setup.hpp"

#include "agent/admin/index_rows.hpp"
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::admin {
namespace {

struct TableKind {
  std::string_view section;
  Result<bool> (*has_row)(const syntax::Document&, const elim::Index&);
  std::vector<Cell> (*cells_of)(const elim::Index&);
};

Result<> plan_rows(Planning& planning, const SiteFile& file, const TableKind& kind, const Wishes& wishes) {
  std::vector<std::vector<Cell>> rows;
  for (const elim::Index* index : wishes.indices) {
    if (!NW_TRY(kind.has_row(file.document, *index))) rows.push_back(kind.cells_of(*index));
  }
  for (const std::string& why : file.dropped) planning.plan.notes.push_back(why + ".");
  if (rows.empty()) return Ok{};
  const syntax::Section* section = section_for(file.document, kind.section, rows.front());
  Draft& draft = *NW_TRY(planning.draft_of(section != nullptr ? section->end->path : file.path));
  const auto add = [&](std::string text) {
    section != nullptr ? draft.insert_before(section->end->first_number, std::move(text))
                       : draft.append(std::move(text));
  };
  std::string header = header_for(rows.front());
  std::string column_names = header;
  std::string indent;
  if (section == nullptr) {
    add("");
    add(formatted("Begin {}", kind.section));
  }
  if (section == nullptr || section->lines.empty()) {
    add(header);
  } else {
    // An #INCLUDE may have put a line of the table in another file than its End.
    const auto physical = [&](const syntax::Line& line) {
      return line.path == section->end->path ? std::string{draft.line(line.first_number)} : line.text;
    };
    header = physical(section->lines.front());
    column_names = section->lines.front().text;
    indent = physical(section->lines.back());
    indent.resize(indent.find_first_not_of(" \t"));
  }
  const std::vector<std::string_view> names = words(column_names);
  const std::vector<std::string> columns{names.begin(), names.end()};
  for (const std::vector<Cell>& cells : rows) add(fit_row(cells, columns, header, indent));
  if (section == nullptr) add(formatted("End {}", kind.section));
  return Ok{};
}

}  // namespace

Result<Draft*> Planning::draft_of(const std::string& path) {
  // Writing to a symbolic link's own name would put a file in its place.
  const std::string real = real_path(path).value_or(path);
  for (auto& [known, draft] : drafts) {
    if (known == real) return &draft;
  }
  Draft draft = NW_TRY(Draft::of(NW_TRY(read_file(real))).within(printable(path)));
  return &drafts.emplace_back(real, std::move(draft)).second;
}

Result<SetupPlan> plan_setup(const Installation& site, const Wishes& wishes) {
  Planning planning{.site = site, .server_directory = NW_TRY(site.server_directory)};
  planning.scheduler = NW_TRY(site.scheduler);
  NW_TRY(plan_rows(planning, NW_TRY(site.shared), {"Resource", is_declared, declaration_of}, wishes));
  NW_TRY(plan_rows(planning, NW_TRY(site.cluster), {"ResourceMap", is_mapped, mapping_of}, wishes));
  const bool has_new_rows = planning.change_count() > 0;
  NW_TRY(plan_elim(planning, wishes));
  const std::size_t for_lim = planning.change_count();
  NW_TRY(plan_binding(planning, wishes));

  std::vector<std::string>& commands = planning.plan.restart_commands;
  if (has_new_rows) commands = {"lsadmin reconfig", "badmin mbdrestart"};
  if (!has_new_rows && planning.change_count() > for_lim) commands = {"badmin reconfig"};
  if (for_lim > 0) commands.emplace_back("lsadmin limrestart all");
  for (const auto& [path, draft] : planning.drafts)
    planning.plan.changes.push_back({Change::Kind::edit, path, draft.bytes(), draft.diff(path)});
  return std::move(planning.plan);
}

}  // namespace nodeward::admin
