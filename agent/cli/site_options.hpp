// The options by which `setup`, `doctor` and `elim-check` are told of a site.
#pragma once

#include "agent/base/options.hpp"
#include "agent/ops/site/installation.hpp"

namespace nodeward::cli {

inline constexpr Option kConfOption{
    "conf", 0, "DIR", "the directory of lsf.conf (default: $LSF_ENVDIR, else /etc or /opt/volclava/etc)"};
inline constexpr Option kServerDirOption{"serverdir", 0, "DIR", "LSF_SERVERDIR, if lsf.conf does not tell"};
inline constexpr Option kLsfKindOption{"scheduler", 0, "KIND",
                                       "lsf (or ibm), volclava or openlava, if its files do not tell"};
inline constexpr Option kClusterOption{"cluster", 0, "NAME", "the cluster, if several share lsf.shared"};

inline Result<site::SiteHints> read_hints(const Arguments& arguments) {
  site::SiteHints hints{.conf_directory = arguments.last("conf").value_or(""),
                        .server_directory = arguments.last("serverdir").value_or(""),
                        .cluster = arguments.last("cluster").value_or("")};
  if (const auto word = arguments.last("scheduler")) hints.scheduler = NW_TRY(site::parse_scheduler(*word));
  return hints;
}

}  // namespace nodeward::cli
