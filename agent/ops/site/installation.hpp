// A site's LSF as it lies on disk: which scheduler it is, and where its programs and files are.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "agent/base/environment.hpp"
#include "agent/lsf/settings/scheduler_names.hpp"
#include "agent/lsf/syntax/document.hpp"

namespace nodeward::site {

using settings::SchedulerKind;

// Refuses a scheduler that has no LIM.
Result<SchedulerKind> parse_scheduler(std::string_view word);

// What the administrator has said. Whatever is empty is found out.
struct SiteHints {
  std::string conf_directory;
  std::string server_directory;
  std::string cluster;
  std::optional<SchedulerKind> scheduler;
  std::string processor;  // of the hosts whose LSF_SERVERDIR is sought; by default, this host's
};

// As the site's scheduler reads it. Each of its sections has an End.
struct SiteFile {
  std::string path;
  syntax::Document document;
  std::vector<std::string> dropped;  // why the scheduler ignores a section
  std::vector<Error> misread;        // lines that mean something else to it than they seem to
};

// Each part has its own error, so that a diagnosis can go on without it.
struct Installation {
  SiteFile conf;
  Result<std::string> server_directory;
  Result<SchedulerKind> scheduler;
  Result<SiteFile> shared;
  Result<SiteFile> cluster;
  Result<SiteFile> queues;
  Result<SiteFile> hosts;  // lsb.hosts
  std::vector<uid_t> administrators;
  std::vector<std::string> other_server_directories;  // for other platforms
  // The ordinary files, where copies in LSF_LIVE_CONFDIR are in force. They count again once those are
  // deleted.
  std::vector<SiteFile> hidden_by_live_copies;

  [[nodiscard]] std::vector<Error> misread_lines() const;
};

// The variables through which LSF's files are sought. Beside --conf, the caller's would be another cluster's.
Environment site_environment(const SiteHints& hints, const Environment& environment);

// Fails with ENOENT where there is no lsf.conf.
Result<Installation> find_installation(const SiteHints& hints, const Environment& environment);

}  // namespace nodeward::site
