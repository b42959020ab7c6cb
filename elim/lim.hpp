// What the LIM asks of its ELIM, and which values it understands.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "agent/base/clock.hpp"
#include "agent/base/environment.hpp"
#include "agent/lsf/settings/site_resources.hpp"

namespace nodeward::elim {

struct Lim {
  enum class Kind { none, ibm, open };  // open: volclava and OpenLava

  Kind kind = Kind::none;
  std::optional<std::vector<std::string>> asked;  // the site's resources wanted from this host, if it says
  std::optional<int> abort_status;                // the exit status that means "do not start me again"

  static Lim detect(const Environment& environment);
};

// As the site declares it; else as one of our indices or LSF's own; else as a plain increasing number.
settings::DeclaredResource describe_resource(const settings::SiteResources& site, std::string_view name);

// The name in a captured `root`, else this machine's.
std::string host_name_below(const std::string& root);

bool is_built_in_index(std::string_view name);

// The value that takes a resource out of scheduling.
std::string_view withdrawal_value(const settings::DeclaredResource& resource, Lim::Kind lim);

}  // namespace nodeward::elim
