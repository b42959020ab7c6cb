// What a site's files say of its hosts and their groups. Whatever cannot be read is passed over, because the
// scheduler reports the mistakes of these files.
#pragma once

#include <string>
#include <vector>

#include "agent/lsf/syntax/host_set.hpp"
#include "agent/lsf/syntax/site_files.hpp"

namespace nodeward::settings {

struct HostGroups {
  struct Unit {
    std::string name;
    std::string type;
  };
  syntax::NamedHostSets sets;  // of host groups and compute units
  std::vector<Unit> units;

  static HostGroups of(const syntax::Document& lsb_hosts);
};

// Those of the cluster file. Empty if there is none.
std::vector<std::string> listed_hosts(const syntax::SiteFiles& files);

// Why a word of a list of hosts does not mean what it seems to. Empty if it does.
std::string find_unmatched_word(std::string_view list, const HostGroups& groups,
                                const syntax::HostFinder& known);

}  // namespace nodeward::settings
