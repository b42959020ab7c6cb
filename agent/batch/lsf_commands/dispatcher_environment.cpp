#include "agent/batch/lsf_commands/dispatcher_environment.hpp"

#include "agent/batch/net/client.hpp"
#include "agent/lsf/syntax/document.hpp"

namespace nodeward::lsf_commands {

Environment with_dispatcher_environment(Environment environment) {
  if (!environment.get("LSF_ENVDIR").empty()) return environment;
  // Only its owner knows a private instance's --conf.
  std::string directory = environment.get(net::kDirectoryVariable);
  if (directory.empty()) {
    const syntax::Document service = syntax::read_document("/etc/default/nodeward").value_or({});
    directory = syntax::find_value(service.loose_lines, "LSF_ENVDIR").value_or("");
  }
  environment.set("LSF_ENVDIR", directory.empty() ? "/etc/nodeward" : directory);
  return environment;
}

}  // namespace nodeward::lsf_commands
