// What must change for a site's LSF to use nodeward. Planning reads files, and writes none.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/admin/changes.hpp"
#include "agent/admin/draft.hpp"
#include "agent/admin/installation.hpp"
#include "elim/indices.hpp"

namespace nodeward::admin {

struct Wishes {
  std::vector<const elim::Index*> indices;
  std::vector<std::string> bound_queues;  // names, or "all"
};

struct SetupPlan {
  std::vector<Change> changes;
  std::vector<std::string> notes;
  std::vector<std::string> restart_commands;
};

Result<SetupPlan> plan_setup(const Installation& site, const Wishes& wishes);

// The parts of plan_setup(), a file each, and what they build up together.
struct Planning {
  const Installation& site;
  Scheduler scheduler;
  std::string server_directory;
  SetupPlan plan;
  std::vector<std::pair<std::string, Draft>> drafts;

  // The pointer lasts until the next call.
  Result<Draft*> draft_of(const std::string& path);
  [[nodiscard]] std::size_t change_count() const { return plan.changes.size() + drafts.size(); }
};

Result<> plan_elim(Planning& planning, const Wishes& wishes);
Result<> plan_binding(Planning& planning, const Wishes& wishes);

}  // namespace nodeward::admin
