// lsf.shared: the cluster's name, host types and models, and the site's resources.
#include "agent/base/text.hpp"
#include "agent/lsf/config/reading.hpp"

namespace nodeward::config {
namespace {

constexpr std::size_t kMaxResources = 1024;

Result<> check_resource_name(const std::string& name, const std::vector<Resource>& resources) {
  constexpr std::size_t kLongestName = 39;
  if (name.size() > kLongestName || is_digit(name.front()) || !std::ranges::all_of(name, is_name_char)) {
    return fail("{} is not a resource name: use up to {} letters, digits and `_`, with no digit first",
                quote(name), kLongestName);
  }
  if (const auto position = find_resource(resources, name))
    return fail("{} is {}", quote(name),
                *position < kBuiltInCount ? "a built-in resource" : "declared twice");
  if (resources.size() == kMaxResources) return fail("more than {} resources", kMaxResources);
  return Ok{};
}

Result<> describe_resource(const syntax::Row& row, Resource& resource, Reading& reading) {
  const syntax::ResourceRow cells = syntax::read_resource_row(row);
  resource.type = NW_TRY(cells.type);
  resource.is_dynamic = !cells.interval || *cells.interval;
  resource.interval = NW_TRY(cells.interval);
  if (resource.type != Resource::Type::numeric) return Ok{};
  const std::optional<bool> increasing = NW_TRY(cells.increasing);
  if (!increasing) {
    resource.increasing = resource.is_dynamic;
    reading.warn(row.line.where, formatted("{} has no INCREASING, which is taken as {}", quote(resource.name),
                                           resource.increasing ? 'Y' : 'N'));
  } else {
    resource.increasing = *increasing;
  }
  return Ok{};
}

Result<> read_resource(const syntax::Row& row, Reading& reading) {
  std::vector<Resource>& resources = reading.cluster.resources;
  const std::string name = row["RESOURCENAME"];
  // Sites declared these before LSF had them.
  if (name == "slots" || name == "maxslots") {
    reading.warn(row.line.where, formatted("{} is built in, so its row is ignored", quote(name)));
    return Ok{};
  }
  NW_TRY(check_resource_name(name, resources));
  // The resource is declared even if the rest of its row is wrong, so that the other files do not report
  // further mistakes.
  resources.push_back({.name = name, .description = row["DESCRIPTION"]});
  return describe_resource(row, resources.back(), reading);
}

Result<> read_model(const syntax::Row& row, HostRules& rules) {
  const std::string text = row["CPUFACTOR"];
  const double factor = text.empty() ? 1 : parse_number(text).value_or(0);
  rules.cpu_factors[lower(row["MODELNAME"])] = factor;
  if (factor <= 0) return fail("CPUFACTOR: expected a number above 0, found {}", quote(text));
  return Ok{};
}

void declare_disk_indices(std::vector<Resource>& resources) {
  for (const auto& [name, disks] : {std::pair{"diskut", "hard disks"}, {"ssdut", "SSDs"}}) {
    resources.push_back(
        {.name = name, .is_dynamic = true, .description = formatted("Busy time of the local {} (%)", disks)});
  }
}

}  // namespace

void read_lsf_shared(const syntax::Document& document, Reading& reading) {
  Cluster& cluster = reading.cluster;
  reading.open(document, "Cluster HostType HostModel Resource");
  // Of several clusters, ours is the one whose file was found; its name is already in place.
  std::vector<std::string> names;
  for (const syntax::Row& row : reading.rows(document, "Cluster", "ClusterName"))
    names.push_back(row["ClusterName"]);
  if (!names.empty() && !contains(names, cluster.name)) cluster.name = names.front();

  for (const syntax::Row& row : reading.rows(document, "HostType", "TYPENAME"))
    cluster.rules.types.push_back(lower(row["TYPENAME"]));
  for (const syntax::Row& row : reading.rows(document, "HostModel", "MODELNAME CPUFACTOR"))
    reading.check(row.line, read_model(row, cluster.rules));

  cluster.resources = built_in_resources();
  if (!has_section(document, "Resource")) declare_disk_indices(cluster.resources);
  for (const syntax::Row& row :
       reading.rows(document, "Resource", "RESOURCENAME TYPE INTERVAL INCREASING DESCRIPTION"))
    reading.check(row.line, read_resource(row, reading));
}

}  // namespace nodeward::config
