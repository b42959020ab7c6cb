#include "agent/lsf/settings/site_resources.hpp"

#include <sys/stat.h>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/lsf/syntax/resource_rows.hpp"
#include "agent/lsf/syntax/values.hpp"

namespace nodeward::settings {
namespace {

// A static program cannot ask LDAP or NIS, so only local accounts are found by name. The owner of the cluster
// file also counts, because whoever can edit the list could add themselves to it.
std::vector<uid_t> find_administrators(const syntax::Document& cluster, const std::string& path) {
  std::vector<std::string> names;
  for (const syntax::Line& line : cluster.lines_of("ClusterAdmins"))
    std::ranges::move(syntax::parse_administrators(line).value_or({}), std::back_inserter(names));
  std::vector<uid_t> uids;
  const std::string accounts = read_file("/etc/passwd").value_or("");
  for (const std::string_view line : split(accounts, '\n')) {
    const auto fields = split(line, ':');
    const auto uid = fields.size() > 2 ? parse_integer<uid_t>(fields[2]) : std::nullopt;
    if (uid && contains(names, fields[0])) uids.push_back(*uid);
  }
  if (struct stat status{}; ::stat(path.c_str(), &status) == 0) uids.push_back(status.st_uid);
  return uids;
}

}  // namespace

SiteResources SiteResources::read(const syntax::SiteFiles& files) {
  SiteResources site;
  const auto shared_path = files.lsf_shared();
  const auto shared = shared_path ? syntax::read_document(*shared_path).value_or({}) : syntax::Document{};
  for (const syntax::Row& row : syntax::rows_of(shared, "Resource")) {
    syntax::ResourceRow cells = syntax::read_resource_row(row);
    site.resources.emplace(
        cells.name, DeclaredResource{.is_text = cells.type && *cells.type == syntax::ResourceType::string,
                                     .increasing = std::move(cells.increasing).value_or({}).value_or(true),
                                     .interval = std::move(cells.interval).value_or({})});
  }
  const auto cluster_path = files.cluster_file(shared);
  if (!cluster_path) return site;
  const auto cluster = syntax::read_document(*cluster_path).value_or({});
  for (const syntax::Row& row : syntax::rows_of(cluster, "ResourceMap")) {
    const auto found = site.resources.find(row["RESOURCENAME"]);
    if (found != site.resources.end()) found->second.shared = !syntax::is_mapped_to_each_host(row);
  }
  site.administrators = find_administrators(cluster, *cluster_path);
  return site;
}

}  // namespace nodeward::settings
