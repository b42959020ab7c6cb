// The commands that only tell of the configuration: lshosts, lsinfo, lsid, lsclusters, bparams and bmgroup.
#include <array>
#include <set>

#include "agent/base/text.hpp"
#include "agent/batch/lsf_commands/load_text.hpp"
#include "agent/batch/net/client.hpp"

namespace nodeward::lsf_commands {
namespace {

constexpr Flag kWideFlag{"w", "", "accepted: nothing is cut"};
constexpr auto kLshostsFlags = std::to_array<Flag>({kWideFlag, {"s", "", "shared resources instead"}});
constexpr auto kLsinfoFlags = std::to_array<Flag>(
    {{"r", "", "only resources"}, {"t", "", "only host types"}, {"m", "", "only host models"}, kWideFlag});
constexpr auto kBparamsFlags = std::to_array<Flag>({{"a", "", "every parameter"}, {"l", "", "the same"}});
constexpr auto kBmgroupFlags = std::to_array<Flag>(
    {{"cu", "", "compute units instead"}, {"r", "", "list the hosts one by one"}, kWideFlag});

// Booleans by name, and other static resources of the site's as name=value.
std::string own_resources(const protocol::ClusterView& cluster, const protocol::HostView& host) {
  std::vector<std::string> names;
  for (std::size_t at = config::kBuiltInCount; at < cluster.resources.size(); ++at) {
    const protocol::ResourceView& resource = cluster.resources[at];
    const protocol::ValueView& value = host.values.at(at);
    if (resource.is_dynamic || resource.is_built_in) continue;
    if (resource.type == syntax::ResourceType::boolean && value.measured > 0) names.push_back(resource.name);
    if (resource.type == syntax::ResourceType::numeric && value.measured)
      names.push_back(formatted("{}={}", resource.name, *value.measured));
    if (!value.text.empty()) names.push_back(formatted("{}={}", resource.name, value.text));
  }
  return formatted("({})", join(names, " "));
}

Result<Output> lshosts(const Arguments& arguments, const Environment& environment) {
  using namespace config;
  const protocol::ClusterView cluster = NW_TRY(describe(arguments, environment, arguments.has("s")));
  if (arguments.has("s")) return Output{pool_table(cluster, arguments.operands, false)};
  const FixedWidthTable table{{{"HOST_NAME", 11},
                               {"type", -7},
                               {"model", -8},
                               {"cpuf", -5},
                               {"ncpus", -5},
                               {"maxmem", -6},
                               {"maxswp", -6},
                               {"server", -6},
                               {"RESOURCES"}}};
  std::string text = table.header();
  for (const protocol::HostView& host : cluster.hosts) {
    const auto number = [&](std::size_t at) { return host.values.at(at).measured; };
    const auto size = [&](std::size_t at) {
      return size_text(number(at) > 0 ? number(at) : std::nullopt, 99999);
    };
    text +=
        table.row({host.name, host.values.at(kType).text, host.values.at(kModel).text,
                   index_text(kCpuf, number(kCpuf), 5), index_text(kSlots, number(kNcpus), 5), size(kMaxmem),
                   size(kMaxswp), number(kServer) > 0 ? "Yes" : "No", own_resources(cluster, host)});
  }
  return Output{text};
}

Result<Output> lsinfo(const Arguments& arguments, const Environment& environment) {
  protocol::ClusterView cluster = NW_TRY(describe(arguments, environment, true));
  const FixedWidthTable table{{{"RESOURCE_NAME", 13}, {"TYPE ", -7}, {" ORDER", 7}, {"DESCRIPTION"}}};
  std::string resources = table.header();
  std::ranges::stable_sort(cluster.resources, {}, [](const protocol::ResourceView& resource) {
    return std::pair{resource.type == syntax::ResourceType::numeric   ? 0
                     : resource.type == syntax::ResourceType::boolean ? 1
                                                                      : 2,
                     !resource.is_dynamic};
  });
  for (const std::string& name : arguments.operands) {
    if (std::ranges::count(cluster.resources, name, &protocol::ResourceView::name) == 0)
      return fail("{}: No such resource", printable(name));
  }
  for (const protocol::ResourceView& resource : cluster.resources) {
    const char* const order = resource.type != syntax::ResourceType::numeric || resource.name == "rexpri"
                                  ? "  N/A"
                              : resource.increasing ? "  Inc"
                                                    : "  Dec";
    if (arguments.operands.empty() || contains(arguments.operands, resource.name))
      resources += table.row(
          {resource.name, std::string{protocol::word_for(resource.type)}, order, resource.description});
  }
  std::set<std::string> types;
  std::set<std::string> models;
  const FixedWidthTable model_table{{{"MODEL_NAME", 15}, {"CPU_FACTOR", -10}}};
  for (const protocol::HostView& host : cluster.hosts) {
    types.insert(printable(host.values.at(config::kType).text) + "\n");
    models.insert(model_table.row({host.values.at(config::kModel).text,
                                   formatted("{:.2f}", host.values.at(config::kCpuf).measured.value_or(1))}));
  }
  const bool wants_all =
      !arguments.has("r") && !arguments.has("t") && !arguments.has("m") && arguments.operands.empty();
  std::vector<std::string> parts;
  if (wants_all || arguments.has("r") || !arguments.operands.empty()) parts.push_back(resources);
  if (wants_all || arguments.has("t")) parts.push_back("TYPE_NAME\n" + join(types, ""));
  if (wants_all || arguments.has("m")) parts.push_back(model_table.header() + join(models, ""));
  return Output{join(parts, "\n")};
}

Result<Output> lsid(const Arguments& /*arguments*/, const Environment& environment) {
  const protocol::ClusterView cluster = NW_TRY(describe_without_hosts(environment));
  // Some clients look for LSF's name in this line.
  return Output{
      formatted("nodeward {} (compatible with Platform LSF)\nMy cluster name is {}\nMy master name is {}\n",
                version(), printable(cluster.name), cluster.dispatcher)};
}

Result<Output> lsclusters(const Arguments& /*arguments*/, const Environment& environment) {
  const protocol::ClusterView cluster = NW_TRY(describe({}, environment));
  const auto is_server = [](const protocol::HostView& host) {
    return host.values.at(config::kServer).measured > 0;
  };
  const FixedWidthTable table{{{"CLUSTER_NAME", 14},
                               {"STATUS", 8},
                               {"MASTER_HOST", 18},
                               {"ADMIN", -12},
                               {"HOSTS", -8},
                               {"SERVERS", -8}}};
  return Output{table.header() +
                table.row({cluster.name, "ok", cluster.dispatcher,
                           cluster.administrators.empty() ? "-" : cluster.administrators.front(),
                           std::to_string(cluster.hosts.size()),
                           std::to_string(std::ranges::count_if(cluster.hosts, is_server))})};
}

Result<Output> bparams(const Arguments& arguments, const Environment& environment) {
  std::string text;
  for (const auto& [name, value] : NW_TRY(describe_without_hosts(environment)).parameters) {
    if (!arguments.options.empty()) text += formatted("\t{} = {}\n", name, printable(value));
    if (arguments.options.empty() && name == "DEFAULT_QUEUE")
      text += formatted(
          "Default Queues:  {}\nJob Dispatch Interval:  0 seconds\nJob Accepting Interval:  0 seconds\n",
          printable(value));
  }
  return Output{text};
}

Result<Output> bmgroup(const Arguments& arguments, const Environment& environment) {
  const bool wants_units = arguments.has("cu");
  std::vector<protocol::GroupView> groups =
      NW_TRY(net::ask<protocol::ClusterView>(environment, protocol::DescribeCluster{})).groups;
  std::erase_if(groups, [&](const protocol::GroupView& group) { return group.type.empty() == wants_units; });
  const char* const kind = wants_units ? "compute unit" : "host group";
  for (const std::string& name : arguments.operands) {
    if (std::ranges::count(groups, name, &protocol::GroupView::name) == 0)
      return fail("{}: No such {}", printable(name), kind);
  }
  if (groups.empty()) return fail("No {} is configured", kind);
  const FixedWidthTable table{wants_units ? std::vector<Column>{{"NAME", 13}, {"TYPE", 13}, {"HOSTS"}}
                                          : std::vector<Column>{{"GROUP_NAME", 13}, {"HOSTS"}}};
  std::string text = table.header();
  for (const protocol::GroupView& group : groups) {
    const std::string members = arguments.has("r") ? join(group.hosts, " ") : group.members;
    if (arguments.operands.empty() || contains(arguments.operands, group.name))
      text += wants_units ? table.row({group.name, group.type, members}) : table.row({group.name, members});
  }
  return Output{text};
}

}  // namespace

constexpr LsfCommand kLshosts{"lshosts",     "[HOST]...", "Shows what each host is",
                              kLshostsFlags, lshosts,     "gpu l o R T"};
constexpr LsfCommand kLsinfo{"lsinfo",     "[RESOURCE]...", "Lists the resources, host types and models",
                             kLsinfoFlags, lsinfo,          "l M"};
constexpr LsfCommand kLsid{"lsid", "", "Names the cluster and its dispatcher's host", {}, lsid};
constexpr LsfCommand kLsclusters{"lsclusters",    "",         "Names the cluster, and counts its hosts",
                                 {&kWideFlag, 1}, lsclusters, "l"};
constexpr LsfCommand kBparams{"bparams", "", "Shows the parameters in force", kBparamsFlags, bparams};
constexpr LsfCommand kBmgroup{"bmgroup",     "[NAME]...", "Lists host groups or compute units",
                              kBmgroupFlags, bmgroup,     "l"};

}  // namespace nodeward::lsf_commands
