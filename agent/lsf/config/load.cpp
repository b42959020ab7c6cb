#include "agent/lsf/config/load.hpp"

#include <dirent.h>

#include "agent/base/files.hpp"
#include "agent/base/handle.hpp"
#include "agent/base/text.hpp"
#include "agent/lsf/config/reading.hpp"
#include "agent/lsf/syntax/site_files.hpp"

namespace nodeward::config {
namespace {

void warn_of_unread_files(const std::vector<std::string>& directories, const Documents& documents,
                          Reading& reading) {
  std::vector<std::string_view> read{"lsb.hosts", "lsb.params", "lsb.queues", "lsb.users"};
  for (const syntax::Document* document :
       {&documents.lsb_hosts, &documents.lsb_params, &documents.lsb_queues})
    std::ranges::transform(document->included, std::back_inserter(read), base_name);
  for (const std::string& directory : directories) {
    for (const std::string& name : list_directory(directory)) {
      // lsb.hosts.old and lsb.hosts~ are somebody's backups.
      if (name.starts_with("lsb.") && std::ranges::all_of(name.substr(4), is_name_char) &&
          !contains(read, name))
        reading.ignore_if_minor(printable(formatted("{}/{}", directory, name)), name);
    }
  }
}

void read_documents(const Documents& documents, Reading& reading) {
  read_lsf_conf(documents.lsf_conf, reading);
  read_lsf_shared(documents.lsf_shared, reading);
  read_cluster_file(documents.lsf_cluster, documents.lsf_shared, reading);
  const std::optional<Setting> default_queue = read_lsb_params(documents.lsb_params, reading);
  read_groups_and_units(documents.lsb_hosts, reading);
  read_lsb_hosts(documents.lsb_hosts, reading);
  add_topology_resources(reading.cluster.resources);
  read_lsb_users(documents.lsb_users, reading);
  read_lsb_queues(documents.lsb_queues, default_queue, reading);
}

Result<syntax::Document> read_optional(const std::optional<std::string>& path) {
  return path && exists(*path) ? syntax::read_document(*path) : syntax::Document{};
}

Result<Cluster> load(const std::string& directory, bool with_queues, const Warn& warn) {
  if (const Handle<DIR, ::closedir> handle{::opendir(directory.c_str())}; !handle)
    return fail_errno("{}: cannot open the configuration directory", printable(directory));
  const auto files = syntax::SiteFiles::in_directory(directory);
  Reading reading{warn};
  Documents documents;
  documents.lsf_conf = NW_TRY(read_optional(directory + "/lsf.conf"));
  documents.lsf_shared = NW_TRY(read_optional(files.lsf_shared()));
  const std::optional<std::string> cluster_path = files.cluster_file(documents.lsf_shared);
  documents.lsf_cluster = NW_TRY(read_optional(cluster_path));
  std::string name;
  if (cluster_path) {
    name = base_name(*cluster_path).substr(std::string_view{"lsf.cluster."}.size());
    reading.cluster.name = name;
  } else if (const auto rows = syntax::rows_of(documents.lsf_shared, "Cluster"); !rows.empty()) {
    name = rows.front()["ClusterName"];
  }
  documents.lsb_params = NW_TRY(read_optional(files.batch_file("lsb.params", name)));
  documents.lsb_hosts = NW_TRY(read_optional(files.batch_file("lsb.hosts", name)));
  if (with_queues) documents.lsb_queues = NW_TRY(read_optional(files.batch_file("lsb.queues", name)));
  if (with_queues) {
    Result<syntax::Document> users = read_optional(files.batch_file("lsb.users", name));
    if (!users) warn(users.error().message + "; its user groups are unknown");
    documents.lsb_users = std::move(users).value_or({});
  }
  read_documents(documents, reading);
  warn_of_unread_files(files.batch_directories(name), documents, reading);
  return std::move(reading).finish();
}

}  // namespace

Cluster default_cluster() {
  return *parse_cluster({}, [](std::string_view /*message*/) {});
}

Result<Cluster> parse_cluster(const Documents& documents, const Warn& warn) {
  Reading reading{warn};
  read_documents(documents, reading);
  return std::move(reading).finish();
}

Result<Cluster> load_cluster(const std::string& directory, const Warn& warn) {
  return load(directory, true, warn);
}

Result<Cluster> load_hosts_and_resources(const std::string& directory) {
  return load(directory, false, [](std::string_view /*message*/) {});
}

}  // namespace nodeward::config
