#include "agent/lsf/syntax/site_files.hpp"

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::syntax {
namespace {

constexpr const char* kServiceEnvironment = "/etc/default/nodeward";

std::optional<std::string> first_existing(const std::vector<std::string>& directories,
                                          std::string_view name) {
  for (const std::string& directory : directories) {
    std::string path = formatted("{}/{}", directory, name);
    if (!directory.empty() && exists(path)) return path;
  }
  return std::nullopt;
}

}  // namespace

SiteFiles::SiteFiles(const Environment& environment)
    : environment_(environment), env_directory_(environment.get("LSF_ENVDIR")) {
  // The open LIMs do not pass LSF_ENVDIR on; these are the places that LSF and volclava fall back to.
  lsf_conf_path_ =
      first_existing(env_directory_.empty() ? std::vector<std::string>{"/etc", "/opt/volclava/etc"}
                                            : std::vector{env_directory_},
                     "lsf.conf");
  if (!lsf_conf_path_) return;
  lsf_conf_ = read_document(*lsf_conf_path_).value_or({}).loose_lines;
  if (const auto original = find_value(lsf_conf_, kOriginalDirectoryKey)) {
    env_directory_ = *original;
    lsf_conf_path_ = first_existing({env_directory_}, "lsf.conf");
    lsf_conf_ = read_document(env_directory_ + "/lsf.conf").value_or({}).loose_lines;
  } else if (env_directory_.empty()) {
    env_directory_ = find_value(lsf_conf_, "LSF_ENVDIR").value_or(directory_name(*lsf_conf_path_));
  }
}

SiteFiles::SiteFiles(const Environment& environment, std::string directory)
    : environment_(environment),
      env_directory_(std::move(directory)),
      lsf_conf_path_(first_existing({env_directory_}, "lsf.conf")),
      lsf_conf_(read_document(env_directory_ + "/lsf.conf").value_or({}).loose_lines),
      env_directory_wins_(true) {}

SiteFiles SiteFiles::in_directory(const std::string& directory) {
  static const Environment no_variables;
  return {no_variables, directory};
}

std::string SiteFiles::parameter(std::string_view name) const {
  if (const auto value = environment_.find(name)) return std::string{*value};
  return find_value(lsf_conf_, name).value_or("");
}

std::vector<std::string> SiteFiles::nodeward_confs() const {
  std::vector<std::string> shared{env_directory_};
  if (environment_.get("LSF_ENVDIR").empty() && !env_directory_wins_) {
    // A service, or a shell without LSF's profile, must find the file that the LIM's ELIM finds.
    const Document defaults = read_document(kServiceEnvironment).value_or({});
    shared.insert(shared.begin(), find_value(defaults.loose_lines, "LSF_ENVDIR").value_or(""));
    if (const auto real = real_path(lsf_conf_path_.value_or(""))) shared.push_back(directory_name(*real));
  }
  std::vector<std::string> paths;
  for (const auto& path :
       {first_existing({kOwnDirectory}, "nodeward.conf"), first_existing(shared, "nodeward.conf")}) {
    if (path && (paths.empty() || real_path(*path) != real_path(paths.front()))) paths.push_back(*path);
  }
  return paths;
}

std::optional<std::string> SiteFiles::lsf_shared() const {
  return first_existing(configuration_directories(), "lsf.shared");
}

std::optional<std::string> SiteFiles::cluster_file(const Document& lsf_shared) const {
  for (const Line& line : lsf_shared.lines_of("Cluster")) {
    const std::string name = formatted("lsf.cluster.{}", words(line.text).front());
    if (auto path = first_existing(configuration_directories(), name)) return path;
  }
  // With no Cluster section to go by, take the file whose name has no backup suffix.
  for (const std::string& directory : configuration_directories()) {
    for (const std::string& name : list_directory(directory)) {
      if (name.starts_with("lsf.cluster.") && split(name, '.').size() == 3)
        return formatted("{}/{}", directory, name);
    }
  }
  return std::nullopt;
}

std::optional<std::string> SiteFiles::batch_file(std::string_view name, std::string_view cluster) const {
  const std::vector<std::string> directories = batch_directories(cluster);
  const auto has_it = [&](const std::string& each) { return exists(formatted("{}/{}", each, name)); };
  // lsf.shared is read only where there is a choice.
  if (cluster.empty() && std::ranges::count_if(directories, has_it) > 1) {
    const auto clusters = read_document(lsf_shared().value_or("")).value_or({}).lines_of("Cluster");
    if (clusters.size() > 1) return first_existing(batch_directories(words(clusters[1].text).front()), name);
  }
  return first_existing(directories, name);
}

std::vector<std::string> SiteFiles::batch_directories(std::string_view cluster) const {
  std::vector<std::string> directories;
  const auto add_tree = [&](const std::string& tree) {
    const std::vector<std::string> clusters = list_directory(tree);
    for (const std::string& each : clusters) {
      if (each == cluster || !contains(clusters, cluster))
        directories.push_back(formatted("{}/{}/configdir", tree, each));
    }
  };
  // Where a site changes its files with bconf, these copies are the ones in force.
  if (const std::string live = parameter("LSF_LIVE_CONFDIR"); !live.empty()) add_tree(live + "/lsbatch");
  if (env_directory_wins_) {
    add_tree(env_directory_ + "/lsbatch");
    directories.push_back(env_directory_);
  }
  const std::string batch_directory = parameter("LSB_CONFDIR");
  if (!batch_directory.empty()) add_tree(batch_directory);
  for (const std::string& directory : configuration_directories()) add_tree(directory + "/lsbatch");
  if (!batch_directory.empty()) directories.push_back(batch_directory);
  std::ranges::move(configuration_directories(), std::back_inserter(directories));
  return directories;
}

std::vector<std::string> SiteFiles::configuration_directories() const {
  std::vector<std::string> directories{parameter("LSF_LIVE_CONFDIR"), parameter("LSF_CONFDIR"),
                                       env_directory_};
  if (env_directory_wins_) std::ranges::rotate(directories, directories.end() - 1);
  std::erase(directories, "");
  return directories;
}

}  // namespace nodeward::syntax
