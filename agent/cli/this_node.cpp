#include "agent/cli/this_node.hpp"

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/cli/verb.hpp"
#include "elim/indices.hpp"
#include "elim/lim.hpp"

namespace nodeward::cli {

Result<ThisNode> read_this_node(const Arguments& arguments, const Environment& environment,
                                const std::string& name) {
  ThisNode node{arguments.last("root").value_or("")};
  if (arguments.has("root") && !exists(node.root + "/proc/."))
    return fail_errno("--root must have a directory proc: {}/proc", printable(node.root));
  while (node.root.ends_with('/')) node.root.pop_back();
  node.host = name.empty() ? elim::host_name_below(node.root) : name;
  const syntax::SiteFiles files{environment};
  settings::NodewardConf config = NW_TRY(settings::read_nodeward_conf(
      arguments.last("config"), files, {settings::Scope::node, node.host, elim::vocabulary()}));
  for (const std::string& mistake : config.mistakes) warn_user(mistake);
  const auto is_named = [](const auto& list) { return lower(list.second) != "all"; };
  if (std::ranges::any_of(config.host_lists, is_named) && !arguments.has("root"))
    std::ranges::for_each(config.find_unmatched_rows(settings::listed_hosts(files)), warn_user);
  node.mistakes = std::move(config.mistakes);
  node.settings = std::move(config.collecting);
  node.settings.administrators = settings::SiteResources::read(files).administrators;
  return node;
}

}  // namespace nodeward::cli
