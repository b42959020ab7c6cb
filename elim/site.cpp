#include "elim/site.hpp"

#include <sys/stat.h>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/lsf/syntax/values.hpp"
#include "elim/indices.hpp"
#include "elim/protocol.hpp"

namespace nodeward::elim {
namespace {

constexpr std::string_view kIncreasingBuiltIns = "r15s r1m r15m ut pg io ls";
constexpr std::string_view kDecreasingBuiltIns = "it tmp swp mem";

// A static program cannot ask LDAP or NIS, so only local accounts are found by name. The cluster file's
// owner stands in for the rest: whoever can edit the list can put themselves on it.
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

Lim Lim::detect(const Environment& environment) {
  Lim lim;
  const auto listed = environment.find("LSF_RESOURCES");
  const auto open_list = environment.find("LS_ELIM_RESOURCES");
  if (listed || environment.find("ELIM_ABORT_VALUE") || environment.find("LSF_MASTER")) lim.kind = Kind::ibm;
  if (open_list) lim.kind = Kind::open;
  lim.abort_status = parse_integer<std::uint8_t>(trim(environment.get("ELIM_ABORT_VALUE")));
  if (!listed && !open_list) return lim;

  // A fortified build of an open LIM loses all but the last name of LSF_RESOURCES; its other list is whole.
  std::vector<std::string>& asked = lim.asked.emplace();
  for (const std::string_view name : words(listed.value_or(""))) asked.emplace_back(name);
  for (const std::string_view name : words(open_list.value_or(""))) {
    if (!is_built_in_index(name) && !contains(asked, name)) asked.emplace_back(name);
  }
  return lim;
}

Site Site::read(const syntax::SiteFiles& files) {
  Site site;
  const auto shared_path = files.lsf_shared();
  const auto shared = shared_path ? syntax::read_document(*shared_path).value_or({}) : syntax::Document{};
  for (const syntax::Row& row : syntax::rows_of(shared, "Resource")) {
    const auto seconds = parse_integer<int>(row["INTERVAL"]);
    site.resources.emplace(
        row["RESOURCENAME"],
        Resource{.is_text = equal_ignoring_case(row["TYPE"], "String"),
                 .increasing = syntax::parse_yes_or_no(row["INCREASING"]).value_or(true),
                 .interval = seconds > 0 ? std::optional{from_seconds(seconds.value_or(0))} : std::nullopt});
  }
  const auto cluster_path = files.cluster_file(shared);
  if (!cluster_path) return site;
  const auto cluster = syntax::read_document(*cluster_path).value_or({});
  for (const syntax::Row& row : syntax::rows_of(cluster, "ResourceMap")) {
    const auto found = site.resources.find(row["RESOURCENAME"]);
    if (found != site.resources.end())
      found->second.shared = lower(row["LOCATION"]).find("[default]") == std::string::npos;
  }
  site.administrators = find_administrators(cluster, *cluster_path);
  return site;
}

Resource Site::resource(std::string_view name) const {
  if (const auto found = resources.find(name); found != resources.end()) return found->second;
  const Index* ours = find_index(name);
  return {.increasing = ours != nullptr ? ours->increasing : !contains(words(kDecreasingBuiltIns), name)};
}

std::string host_name_below(const std::string& root) {
  const std::string name = read_attribute(root + "/proc/sys/kernel/hostname");
  return name.empty() ? this_host_name() : name;
}

bool is_built_in_index(std::string_view name) {
  return contains(words(kIncreasingBuiltIns), name) || contains(words(kDecreasingBuiltIns), name);
}

std::string_view withdrawal_value(const Resource& resource, Lim::Kind lim) {
  if (resource.is_text) return "-";
  // Only an open LIM's per-host index is known to take the large number as "unknown". Elsewhere it might
  // be read as it stands: harmless as load, but as free space or licences it would draw every job.
  const bool taken_literally = lim == Lim::Kind::ibm || resource.shared;
  return taken_literally && !resource.increasing ? "0" : kUnknownValue;
}

}  // namespace nodeward::elim
