// Takes nodeward's lines and files out of a site's LSF, whatever else has been edited since.
//
// Most are known by their own text. The backups tell the rest: a row that was changed since, a section that
// was added, and what a file was called before.
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/ops/setup/setup.hpp"
#include "agent/ops/site/job_starter.hpp"
#include "agent/ops/site/site_programs.hpp"
#include "elim/supervisor.hpp"

namespace nodeward::setup {
namespace {

class Removal {
 public:
  Removal(Planning& planning, const SetupHistory& history, std::optional<SetupOptions> only)
      : planning_(planning), history_(history), only_(std::move(only)) {}

  Result<> remove_rows() {
    const site::SiteFile shared = NW_TRY(planning_.site.shared);
    const site::SiteFile cluster = NW_TRY(planning_.site.cluster);
    for (const syntax::Row& row : syntax::rows_of(shared.document, "Resource")) {
      const elim::Index* index = elim::find_index(row["RESOURCENAME"]);
      if (!is_chosen(index)) continue;
      if (row["DESCRIPTION"] == index->meaning || history_.has_added_row(row.line.path, index->name)) {
        undeclared_.push_back(index->name);
      } else {
        note(row.line.mistake("this row is the site's own and stays{}",
                              only_ ? "" : ", but nodeward will not report it any more"));
      }
    }
    NW_TRY(remove_rows_of(shared.document, "Resource"));
    for (const site::SiteFile& hidden : planning_.site.hidden_by_live_copies) {
      NW_TRY(remove_rows_of(hidden.document, "Resource"));
      NW_TRY(remove_rows_of(hidden.document, "ResourceMap"));
    }
    return remove_rows_of(cluster.document, "ResourceMap");
  }

  Result<> remove_elim() {
    const std::string path = server_file(facts_of(planning_.scheduler).elim_name);
    if (!elim::is_nodeward(path)) return Ok{};
    const std::string kept = find_sites_elim(path);
    const auto original = history_.originals.find(path);
    if (!kept.empty()) {
      restore(path, kept);
      remove_file(kept, "its second name");
    } else if (original != history_.originals.end() && read_link(original->second)) {
      restore(path, original->second);
    } else {
      remove_file(path, "nodeward's ELIM");
    }
    for (const auto& [moved, copy] : history_.originals) {
      if (site::is_leftover(base_name(moved)) && !exists(moved)) restore(moved, copy);
    }
    return restore_elim_arguments();
  }

  Result<> remove_starters() {
    for (const site::SiteFile& hidden : planning_.site.hidden_by_live_copies)
      NW_TRY(remove_starters_in(hidden));
    if (!planning_.site.queues && planning_.site.queues.error().code == ENOENT) return Ok{};
    const site::SiteFile file = NW_TRY(planning_.site.queues);
    if (only_ && !only_->bound_queues.empty())
      NW_TRY(check_queue_names(file, site::list_starters(file.document), *only_));
    return remove_starters_in(file);
  }

  Result<> remove_starters_in(const site::SiteFile& file) {
    for (const site::QueueStarter& queue : site::list_starters(file.document)) {
      const std::optional<site::OurStarter> ours = site::find_our_starter(queue.value);
      if (only_ && !contains(only_->bound_queues, queue.queue) && !contains(only_->bound_queues, "all")) {
        keeps_a_starter_ |= queue.names_nodeward();
        continue;
      }
      if (!ours && queue.names_nodeward())
        note(queue.line->mistake("this starter is the site's own, and stays"));
      if (!ours) continue;
      FileEdit& edit = *NW_TRY(planning_.edit_of(queue.line->path));
      const std::string rest = ours->without_ours();
      rest.empty() ? edit.remove(*queue.line) : edit.change_value(*queue.line, rest);
    }
    for (const syntax::Line& line : file.document.lines_of("Queue")) note_use_of_index(line);
    return !only_ || only_->tells_why ? remove_why_hook(planning_, file) : Ok{};
  }

  // LSF would drop a table that has a column for an unknown index.
  Result<> remove_thresholds() {
    if (!contains(undeclared_, health::kFaultsIndex) && !(only_ && only_->avoids_sick_hosts)) return Ok{};
    for (const site::SiteFile& hidden : planning_.site.hidden_by_live_copies)
      NW_TRY(remove_health_threshold(planning_, hidden));
    if (!planning_.site.hosts && planning_.site.hosts.error().code == ENOENT) return Ok{};
    return remove_health_threshold(planning_, NW_TRY(planning_.site.hosts));
  }

  Result<> remove_esub() {
    if (keeps_a_starter_ || (only_ && only_->bound_queues.empty())) return Ok{};
    for (const std::string& path : {server_file("esub.nodeward"), server_file("esub")}) {
      if (read_link(path).value_or("").ends_with("/nodeward/esub.nodeward"))
        remove_file(path, "the link to nodeward's esub");
    }
    const std::vector<syntax::Line>& settings = planning_.site.conf.document.loose_lines;
    const std::string value = syntax::find_value(settings, "LSB_ESUB_METHOD").value_or("");
    std::vector<std::string_view> methods = words(value);
    if (std::erase(methods, "nodeward") == 0) return Ok{};
    const syntax::Line& line = *site::find_assignment(settings, "LSB_ESUB_METHOD");
    FileEdit& edit = *NW_TRY(planning_.edit_of(line.path));
    // Setup left the site's own line above ours, as a comment.
    const std::string_view above = line.first_number > 1 ? edit.line(line.first_number - 1) : "";
    const auto old_settings =
        syntax::parse_document(above.starts_with('#') ? above.substr(1) : "", "").value_or({});
    const auto old_value = syntax::find_value(old_settings.loose_lines, "LSB_ESUB_METHOD");
    const bool restores = old_value && words(*old_value) == methods &&
                          (!methods.empty() || history_.has_added(line.path, above));
    if (restores) edit.replace(line.first_number - 1, std::string{above.substr(1)});
    restores || methods.empty() ? edit.remove(line) : edit.change_value(line, join(methods, " "));
    return Ok{};
  }

 private:
  [[nodiscard]] bool is_chosen(const elim::Index* index) const {
    return index != nullptr && (!only_ || contains(only_->indices, index));
  }

  [[nodiscard]] std::string server_file(std::string_view name) const {
    return formatted("{}/{}", planning_.server_directory, name);
  }

  void note(const Error& remark) { planning_.plan.notes.push_back(remark.message + "."); }

  void remove_file(const std::string& path, std::string_view what) {
    planning_.plan.changes.push_back(
        {Change::Kind::removal, path, "", formatted("remove {}, {}\n", printable(path), what)});
  }

  void restore(const std::string& path, const std::string& from) {
    planning_.plan.changes.push_back(
        {Change::Kind::copy, path, from,
         formatted("put the site's own {} back, from {}\n", printable(path), printable(from))});
  }

  Result<> remove_rows_of(const syntax::Document& document, std::string_view section_name) {
    for (const syntax::Section& section : document.sections) {
      if (!equal_ignoring_case(section.name, section_name)) continue;
      std::size_t removed = 0;
      for (const syntax::Row& row : syntax::parse_table(section).rows) {
        const std::string name = row["RESOURCENAME"];
        if (!contains(undeclared_, name) &&
            (!is_chosen(elim::find_index(name)) || !history_.has_added_row(row.line.path, name)))
          continue;
        NW_TRY(planning_.edit_of(row.line.path))->remove(row.line);
        ++removed;
      }
      if (removed > 0 && removed + 1 == section.lines.size()) NW_TRY(remove_empty_table(section));
    }
    return Ok{};
  }

  Result<> remove_empty_table(const syntax::Section& section) {
    const syntax::Line& header = section.lines.front();
    if (!history_.has_added(header.path, header.text)) return Ok{};
    FileEdit& edit = *NW_TRY(planning_.edit_of(header.path));
    edit.remove(header);
    if (section.begin.path != header.path || !history_.has_added(header.path, section.begin.text))
      return Ok{};
    edit.remove(section.begin);
    edit.remove(*section.end);
    if (const int above = section.begin.first_number - 1; above > 0 && edit.line(above).empty())
      edit.remove(above);
    return Ok{};
  }

  // The file that holds what was `path` before setup. Empty if there is none.
  std::string find_sites_elim(const std::string& path) {
    std::string started;
    for (const std::string& created : history_.created) {
      if (created.starts_with(server_file("elim.site")) && exists(created)) started = created;
    }
    // Without backups: an open LIM would never have started a file of this name.
    const bool has_no_history = !history_.created.contains(path) && !history_.originals.contains(path);
    if (has_no_history && planning_.scheduler != settings::SchedulerKind::ibm_lsf &&
        exists(server_file("elim.site")))
      started = server_file("elim.site");
    const std::string text = read_file(started).value_or("");
    if (text.find(kArgumentScriptMark) == std::string::npos) return started;
    std::string kept;
    for (const std::string& name : list_directory(planning_.server_directory)) {
      if (name.starts_with("elim_site") && text.find("/" + name) != std::string::npos)
        kept = server_file(name);
    }
    if (kept.empty()) return started;
    remove_file(started, "which gave it its ELIMARGS");
    if (has_no_history)
      note(fail("Set ELIMARGS in the cluster file again; setup left that line as a comment"));
    return kept;
  }

  Result<> restore_elim_arguments() {
    const site::SiteFile cluster = NW_TRY(planning_.site.cluster);
    if (find_elim_arguments(planning_.site)) return Ok{};
    const FileEdit file = FileEdit::of(NW_TRY(read_file(cluster.path)));
    // Setup makes a comment of nothing else in this file.
    for (int number = 1; number <= file.line_count(); ++number) {
      const std::string_view line = file.line(number);
      if (line.starts_with('#') && history_.has_added(cluster.path, line))
        NW_TRY(planning_.edit_of(cluster.path))->replace(number, std::string{line.substr(1)});
    }
    return Ok{};
  }

  void note_use_of_index(const syntax::Line& line) {
    std::string names = line.text;
    std::ranges::replace_if(names, std::not_fn(is_name_char), ' ');
    const std::vector<std::string_view> used = words(names);
    if (const auto found = std::ranges::find_first_of(used, undeclared_); found != used.end())
      note(line.mistake("this line names {}, which LSF will no longer know; change it before you restart",
                        *found));
  }

  Planning& planning_;
  const SetupHistory& history_;
  std::optional<SetupOptions> only_;
  std::vector<std::string_view> undeclared_;
  bool keeps_a_starter_ = false;
};

}  // namespace

Result<SetupPlan> plan_removal(const site::Installation& site, const SetupHistory& history,
                               const std::optional<SetupOptions>& only) {
  Planning planning = NW_TRY(Planning::begin(site));
  Removal removal{planning, history, only};
  NW_TRY(removal.remove_rows());
  planning.end_part(Planning::Part::resources);
  if (!only) NW_TRY(removal.remove_elim());
  planning.end_part(Planning::Part::elim);
  NW_TRY(removal.remove_starters());
  NW_TRY(removal.remove_thresholds());
  NW_TRY(removal.remove_esub());
  for (const std::string& other : site.other_server_directories) {
    if (!only && elim::is_nodeward(other + "/elim.disk"))
      planning.plan.notes.push_back(formatted("Run this again with --serverdir {}.", printable(other)));
  }
  planning.end_part(Planning::Part::batch);
  return std::move(planning).finish();
}

}  // namespace nodeward::setup
