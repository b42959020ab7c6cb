// What must change for a site's LSF to use nodeward. Planning reads files, and writes none.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "agent/ops/setup/changes.hpp"
#include "agent/ops/setup/file_edit.hpp"
#include "agent/ops/setup/history.hpp"
#include "agent/ops/site/installation.hpp"
#include "agent/ops/site/job_starter.hpp"
#include "elim/indices.hpp"

namespace nodeward::setup {

struct SetupOptions {
  std::vector<const elim::Index*> indices;
  std::vector<std::string> bound_queues;  // names, or "all"
  bool avoids_sick_hosts = false;
  bool tells_why = false;
  std::optional<int> interval_seconds;
  std::string elim_file;  // empty: the one that is installed with this program
};

struct SetupPlan {
  std::vector<Change> changes;
  std::vector<std::string> notes;
  std::vector<std::string> restart_commands;
  bool restart_needs_root = false;
};

Result<SetupPlan> plan_setup(const site::Installation& site, const SetupOptions& options);
// Takes out what plan_setup() put in, and nothing else. With `only`, just its indices and its queues'
// starters.
Result<SetupPlan> plan_removal(const site::Installation& site, const SetupHistory& history,
                               const std::optional<SetupOptions>& only = {});

// What the parts of those two build up together.
struct Planning {
  const site::Installation& site;
  settings::SchedulerKind scheduler;
  std::string server_directory;
  SetupPlan plan;
  std::vector<std::pair<std::string, FileEdit>> edits;

  static Result<Planning> begin(const site::Installation& site);
  // The pointer lasts until the next call.
  Result<FileEdit*> edit_of(const std::string& path);

  // Rewrites one cell of a table's line. `rewrite` is given the cell and the blanks after it.
  Result<> edit_cell(const syntax::Line& line, std::size_t column,
                     const std::function<std::string(std::string_view)>& rewrite);
  // Keeps the cells after it in their places, as far as it can.
  Result<> set_cell(const syntax::Line& line, std::size_t column, const std::string& value);

  // Call it after planning each part, in this order. The parts that have changes decide the restart commands.
  enum class Part { resources, elim, batch };
  void end_part(Part part);
  SetupPlan finish() &&;

  std::vector<Part> changed_parts;
  std::size_t changes_in_ended_parts = 0;
};

// The line that marks the script which hands ELIMARGS to a site's own ELIM.
inline constexpr std::string_view kArgumentScriptMark = "# The site's own ELIM, with what was ELIMARGS.";

// One of our files, whose path can stand in a queue's command.
Result<std::string> find_plainly_named_file(std::string_view name);
// A new line, laid out like the queue's others.
Result<> add_to_queue(Planning& planning, const syntax::Section& queue, std::string_view key,
                      const std::string& value);

Result<> plan_why_hook(Planning& planning);
Result<> remove_why_hook(Planning& planning, const site::SiteFile& queues);
Result<> plan_elim(Planning& planning, const SetupOptions& options);
Result<> check_queue_names(const site::SiteFile& file, const std::vector<site::QueueStarter>& queues,
                           const SetupOptions& options);
Result<> plan_binding(Planning& planning, const SetupOptions& options);
Result<> plan_health_threshold(Planning& planning);
Result<> remove_health_threshold(Planning& planning, const site::SiteFile& hosts);

}  // namespace nodeward::setup
