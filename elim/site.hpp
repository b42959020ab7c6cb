// What the LIM's environment and the site's LSF files say about the job at hand.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/base/clock.hpp"
#include "agent/base/environment.hpp"
#include "agent/lsf/syntax/site_files.hpp"

namespace nodeward::elim {

struct Lim {
  enum class Kind { none, ibm, open };  // open: volclava and OpenLava

  Kind kind = Kind::none;
  std::optional<std::vector<std::string>> asked;  // the site's resources wanted from this host, if it says
  std::optional<int> abort_status;                // the exit status that means "do not start me again"

  static Lim detect(const Environment& environment);
};

struct Resource {
  bool is_text = false;
  bool increasing = true;
  bool shared = false;  // one value for several hosts, such as a licence count
  std::optional<Duration> interval;
};

struct Site {
  std::map<std::string, Resource, std::less<>> resources;
  std::vector<uid_t> administrators;

  // The files are the LIM's to complain of, so whatever cannot be read is passed over.
  static Site read(const syntax::SiteFiles& files);

  // As declared; else one of LSF's built-in indices, or a plain increasing number.
  [[nodiscard]] Resource resource(std::string_view name) const;
};

// The name in a captured `root`, else this machine's.
std::string host_name_below(const std::string& root);

bool is_built_in_index(std::string_view name);

// The value that takes a resource out of scheduling.
std::string_view withdrawal_value(const Resource& resource, Lim::Kind lim);

}  // namespace nodeward::elim
