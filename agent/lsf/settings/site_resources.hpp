// What a site's lsf.shared and cluster file say of its resources and its administrators.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/base/clock.hpp"
#include "agent/lsf/syntax/site_files.hpp"

namespace nodeward::settings {

struct DeclaredResource {
  bool is_text = false;
  bool increasing = true;
  bool shared = false;  // one value for several hosts, such as a licence count
  std::optional<Duration> interval;
};

struct SiteResources {
  std::map<std::string, DeclaredResource, std::less<>> resources;
  std::vector<uid_t> administrators;

  // Whatever cannot be read is passed over, because the LIM reports the mistakes of these files.
  static SiteResources read(const syntax::SiteFiles& files);
};

}  // namespace nodeward::settings
