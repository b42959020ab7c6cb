// Finds a site's configuration files the way LSF does, starting from the environment and lsf.conf.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/base/environment.hpp"
#include "agent/lsf/syntax/document.hpp"

namespace nodeward::syntax {

// In the lsf.conf that nodewardd writes for other tools to read. It names the directory of the site's own
// files, which our programs read instead.
inline constexpr std::string_view kOriginalDirectoryKey = "NODEWARD_ORIGINAL_ENVDIR";

inline constexpr const char* kOwnDirectory = "/etc/nodeward";

class SiteFiles {
 public:
  // Reads lsf.conf. A machine without one has no LSF files, which is not an error.
  explicit SiteFiles(const Environment& environment);
  // The files in `directory`, and then those that its lsf.conf points to. No variable plays a part.
  static SiteFiles in_directory(const std::string& directory);

  // A parameter of lsf.conf; a variable of the same name overrides the file. Empty where unset.
  [[nodiscard]] std::string parameter(std::string_view name) const;

  [[nodiscard]] const std::string& env_directory() const { return env_directory_; }
  [[nodiscard]] const std::optional<std::string>& lsf_conf() const { return lsf_conf_path_; }
  // Each nodeward.conf that exists: this host's own, and then LSF's, which wins a clash.
  [[nodiscard]] std::vector<std::string> nodeward_confs() const;
  [[nodiscard]] std::optional<std::string> lsf_shared() const;
  // lsf.cluster.NAME, for a cluster that `lsf_shared` declares.
  [[nodiscard]] std::optional<std::string> cluster_file(const Document& lsf_shared) const;
  // One of the lsb.* files, flat or in lsbatch/CLUSTER/configdir. By default the cluster is lsf.shared's
  // first.
  [[nodiscard]] std::optional<std::string> batch_file(std::string_view name,
                                                      std::string_view cluster = {}) const;
  // Where batch_file() looks, in order. Where a tree has a folder for `cluster`, its others are left out.
  [[nodiscard]] std::vector<std::string> batch_directories(std::string_view cluster) const;

 private:
  SiteFiles(const Environment& environment, std::string directory);
  [[nodiscard]] std::vector<std::string> configuration_directories() const;

  const Environment& environment_;
  std::string env_directory_;
  std::optional<std::string> lsf_conf_path_;
  std::vector<Line> lsf_conf_;
  bool env_directory_wins_ = false;
};

}  // namespace nodeward::syntax
