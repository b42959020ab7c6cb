#include "agent/ops/setup/setup.hpp"

#include <unistd.h>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/lsf/syntax/resource_rows.hpp"
#include "agent/ops/site/index_rows.hpp"
#include "agent/ops/site/site_programs.hpp"
#include "elim/supervisor.hpp"

namespace nodeward::setup {
namespace {

struct TableKind {
  std::string_view section;
  Result<bool> (*has_row)(const syntax::Document&, const elim::Index&);
  std::function<std::vector<site::RowCell>(const elim::Index&)> cells_of;
};

// True if it added any.
Result<bool> plan_rows(Planning& planning, const site::SiteFile& file, const TableKind& kind,
                       const SetupOptions& options) {
  std::vector<std::vector<site::RowCell>> rows;
  for (const elim::Index* index : options.indices) {
    if (!NW_TRY(kind.has_row(file.document, *index))) rows.push_back(kind.cells_of(*index));
  }
  for (const std::string& why : file.dropped) planning.plan.notes.push_back(why + ".");
  if (rows.empty()) return false;
  const syntax::Section* section = site::section_for(file.document, kind.section, rows.front());
  FileEdit& edit = *NW_TRY(planning.edit_of(section != nullptr ? section->end->path : file.path));
  const auto add = [&](std::string text) {
    section != nullptr ? edit.insert_before(section->end->first_number, std::move(text))
                       : edit.append(std::move(text));
  };
  std::string header = site::header_for(rows.front());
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
      return line.path == section->end->path ? std::string{edit.line(line.first_number)} : line.text;
    };
    header = physical(section->lines.front());
    column_names = section->lines.front().text;
    indent = physical(section->lines.back());
    indent.resize(indent.find_first_not_of(" \t"));
  }
  const std::vector<std::string_view> names = words(column_names);
  const std::vector<std::string> columns{names.begin(), names.end()};
  for (const std::vector<site::RowCell>& cells : rows) add(site::fit_row(cells, columns, header, indent));
  if (section == nullptr) add(formatted("End {}", kind.section));
  return true;
}

// The ELIM goes by the shortest interval, so each of our rows gets the new one.
Result<> change_intervals(Planning& planning, const site::SiteFile& shared, int seconds) {
  for (const syntax::Section& section : shared.document.sections) {
    const syntax::Table table = syntax::parse_table(section);
    const auto column = site::find_column(table, "INTERVAL");
    if (!equal_ignoring_case(section.name, "Resource") || !column) continue;
    for (const syntax::Row& row : table.rows) {
      const auto present = parse_integer<int>(row["INTERVAL"]);
      if (elim::find_index(row["RESOURCENAME"]) != nullptr && present && present != seconds)
        NW_TRY(planning.set_cell(row.line, *column, std::to_string(seconds)));
    }
  }
  return Ok{};
}

// A LIM starts its ELIMs only on a host to which some dynamic resource is mapped, and then it starts them
// all.
void note_other_elims(Planning& planning, const site::SiteFile& cluster) {
  for (const syntax::Row& row : syntax::rows_of(cluster.document, "ResourceMap")) {
    if (syntax::is_mapped_to_each_host(row)) return;  // they run everywhere already
  }
  std::vector<std::string> others;
  for (const std::string& name : list_directory(planning.server_directory)) {
    const std::string path = formatted("{}/{}", planning.server_directory, name);
    const bool is_started = planning.scheduler == settings::SchedulerKind::ibm_lsf
                                ? name.starts_with("elim.")
                                : name == "elim" || (name.starts_with("elim.") && !site::is_leftover(name));
    if (is_started && ::access(path.c_str(), X_OK) == 0 && !elim::is_nodeward(path)) others.push_back(name);
  }
  if (others.empty()) return;
  planning.plan.notes.push_back(formatted(
      "A resource that is mapped as [default] starts every ELIM on every host. So {} will now run on all "
      "hosts. "
      "An ELIM that should not, such as a licence poller, must stop by itself where $LSF_RESOURCES lacks its "
      "resources.",
      printable(join(others, ", "))));
}

}  // namespace

Result<FileEdit*> Planning::edit_of(const std::string& path) {
  // Writing to a symbolic link's own name would put a file in its place.
  const std::string real = real_path(path).value_or(path);
  for (auto& [known, edit] : edits) {
    if (known == real) return &edit;
  }
  return &edits.emplace_back(real, FileEdit::of(NW_TRY(read_file(real)))).second;
}

Result<> Planning::edit_cell(const syntax::Line& line, std::size_t column,
                             const std::function<std::string(std::string_view)>& rewrite) {
  FileEdit& edit = *NW_TRY(edit_of(line.path));
  std::string text{edit.line(line.first_number)};
  const std::string_view cell = site::find_cell(text, column);
  if (cell.empty())
    return line.mistake("nodeward cannot find column {} on this line; join the row into one line",
                        column + 1);
  const auto start = static_cast<std::size_t>(cell.data() - text.data());
  edit.replace(line.first_number, text.replace(start, cell.size(), rewrite(cell)));
  return Ok{};
}

Result<> Planning::set_cell(const syntax::Line& line, std::size_t column, const std::string& value) {
  return edit_cell(line, column, [&](std::string_view cell) {
    const std::string blanks{cell.substr(trim(cell).size())};
    return blanks.empty() || contains(blanks, '\t') ? value + blanks
                                                    : formatted("{:<{}} ", value, cell.size() - 1);
  });
}

Result<std::string> find_plainly_named_file(std::string_view name) {
  std::string path = NW_TRY(find_own_file(name));
  if (shell_word(path) != path || contains(path, '%') || contains(path, '='))
    return fail("{} cannot stand in a JOB_STARTER or a POST_EXEC; install nodeward under a plainer path",
                quote(path));
  return path;
}

Result<> add_to_queue(Planning& planning, const syntax::Section& queue, std::string_view key,
                      const std::string& value) {
  const syntax::Line& end = *queue.end;
  FileEdit& edit = *NW_TRY(planning.edit_of(end.path));
  const syntax::Line& name = *site::find_assignment(queue.lines, "QUEUE_NAME");
  const std::string_view model = name.path == end.path ? edit.line(name.first_number) : name.text;
  std::string line = formatted("{}{} ", model.substr(0, model.find_first_not_of(" \t")), key);
  if (!contains(model, '\t')) line.resize(std::clamp<std::size_t>(model.find('='), line.size(), 40), ' ');
  edit.insert_before(end.first_number, formatted("{}= {}", line, value));
  return Ok{};
}

Result<Planning> Planning::begin(const site::Installation& site) {
  Planning planning{.site = site, .server_directory = NW_TRY(site.server_directory)};
  planning.scheduler = NW_TRY(site.scheduler);
  return planning;
}

void Planning::end_part(Part part) {
  const std::size_t count = plan.changes.size() + edits.size();
  if (std::exchange(changes_in_ended_parts, count) < count) changed_parts.push_back(part);
}

SetupPlan Planning::finish() && {
  const bool changes_resources = contains(changed_parts, Part::resources);
  const bool is_ibm = scheduler == settings::SchedulerKind::ibm_lsf;
  std::vector<std::string>& commands = plan.restart_commands;
  if (changes_resources) {
    commands = {"lsadmin reconfig", "badmin mbdrestart"};
  } else if (contains(changed_parts, Part::batch)) {
    commands = {"badmin reconfig"};
  }
  // IBM's `lsadmin reconfig` restarts only the management hosts' LIMs; that of the open schedulers restarts
  // all.
  if (changes_resources ? is_ibm : contains(changed_parts, Part::elim)) {
    // bctrld came with Fix Pack 11 of LSF 10.1, and replaces that use of lsadmin.
    const bool has_bctrld = is_ibm && exists(server_directory + "/../bin/bctrld");
    commands.emplace_back(has_bctrld ? "bctrld restart lim all" : "lsadmin limrestart all");
    plan.restart_needs_root = has_bctrld;
  }
  for (const auto& [path, edit] : edits)
    plan.changes.push_back({Change::Kind::edit, path, edit.bytes(), edit.diff(path)});
  return std::move(plan);
}

Result<SetupPlan> plan_setup(const site::Installation& site, const SetupOptions& options) {
  Planning planning = NW_TRY(Planning::begin(site));
  for (const Error& line : site.misread_lines()) planning.plan.notes.push_back(line.message + ".");
  const auto declare = [&](const elim::Index& index) {
    return site::declaration_of(index, options.interval_seconds.value_or(60));
  };
  NW_TRY(plan_rows(planning, NW_TRY(site.shared), {"Resource", site::is_declared, declare}, options));
  if (options.interval_seconds) NW_TRY(change_intervals(planning, *site.shared, *options.interval_seconds));
  if (NW_TRY(plan_rows(planning, NW_TRY(site.cluster), {"ResourceMap", site::is_mapped, site::mapping_of},
                       options)))
    note_other_elims(planning, *site.cluster);
  planning.end_part(Planning::Part::resources);
  NW_TRY(plan_elim(planning, options));
  planning.end_part(Planning::Part::elim);
  NW_TRY(plan_binding(planning, options));
  if (options.avoids_sick_hosts) NW_TRY(plan_health_threshold(planning));
  if (options.tells_why) NW_TRY(plan_why_hook(planning));
  planning.end_part(Planning::Part::batch);
  return std::move(planning).finish();
}

}  // namespace nodeward::setup
