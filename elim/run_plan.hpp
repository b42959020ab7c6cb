// From options, environment and files to what this run reports, and how often.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/base/options.hpp"
#include "agent/lsf/settings/nodeward_conf.hpp"
#include "elim/indices.hpp"
#include "elim/lim.hpp"

namespace nodeward::elim {

struct RunPlan {
  Lim lim;
  settings::SiteResources site;
  settings::NodewardConf config;
  std::optional<std::string> config_file;  // as the user has named it
  std::optional<Duration> interval_option;
  std::string host;
  std::string root;                 // empty for this machine
  std::vector<std::string> replay;  // captured roots
  std::optional<int> line_count;
  std::vector<const Index*> indices;
  Duration interval{};
  std::string interval_source;
  bool reports_rises = false;  // in disk load, before the interval is over

  // Chooses the indices and the interval by these settings.
  void use_settings(settings::NodewardConf settings);

  // True if the LIM has named the resources that it wants, and none is ours.
  [[nodiscard]] bool serves_nothing_asked() const;
};

// `warn` is told of each mistake in nodeward.conf.
Result<RunPlan> make_run_plan(const Arguments& arguments, const Environment& environment, const Warn& warn);

}  // namespace nodeward::elim
