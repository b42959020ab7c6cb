#include "agent/cli/this_node.hpp"

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "elim/indices.hpp"
#include "elim/lim.hpp"

namespace nodeward::cli {

Result<ThisNode> read_this_node(const Arguments& arguments, const Environment& environment,
                                const std::string& name) {
  ThisNode node{arguments.last("root").value_or("")};
  if (arguments.has("root") && !exists(node.root + "/."))
    return fail_errno("--root {}", printable(node.root));
  while (node.root.ends_with('/')) node.root.pop_back();
  node.host = name.empty() ? elim::host_name_below(node.root) : name;
  const syntax::SiteFiles files{environment};
  if (const auto path = arguments.has("config") ? arguments.last("config") : files.nodeward_conf()) {
    node.settings =
        NW_TRY(settings::parse_nodeward_conf(NW_TRY(syntax::read_document(*path)),
                                             {settings::Scope::node, node.host, elim::vocabulary()}))
            .collecting;
  }
  node.settings.administrators = settings::SiteResources::read(files).administrators;
  return node;
}

}  // namespace nodeward::cli
