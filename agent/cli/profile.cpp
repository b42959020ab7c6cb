#include <array>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/batch/net/client.hpp"
#include "agent/batch/net/client_files.hpp"
#include "agent/cli/verb.hpp"
#include "agent/lsf/syntax/site_files.hpp"

namespace nodeward::cli {
namespace {

constexpr auto kProfileOptions = std::to_array<Option>({{"csh", 0, "", "for csh and tcsh"}});

Result<Answer> profile(const Arguments& arguments, const Environment& environment) {
  // The agent has written its files by the time that the dispatcher answers through it.
  NW_TRY(net::ask<protocol::ClusterView>(environment, protocol::DescribeCluster{.hosts = "none"}));
  const std::string programs = NW_TRY(net::lsf_commands_directory());
  const std::string state = net::agents_directory(environment);
  const std::string files = net::client_files_directory(state);
  // The variable overrides the site's lsf.conf, so it must agree with that, or the site's esubs would be
  // lost.
  const Environment only_ours{{"LSF_ENVDIR=" + files}};
  const std::string servers = syntax::SiteFiles{only_ours}.parameter("LSF_SERVERDIR");
  const std::string old_path = environment.get("PATH");
  std::vector<std::string_view> path = split(old_path, ':');
  std::erase(path, programs);
  path.insert(path.begin(), programs);
  protocol::Settings variables{{"PATH", join(path, ":")},
                               {"LSF_BINDIR", programs},
                               {"LSF_ENVDIR", files},
                               {"LSF_SERVERDIR", servers.empty() ? files : servers},
                               {"LSF_LIBDIR", files}};
  if (!environment.get(net::kDirectoryVariable).empty())
    variables.emplace_back(net::kDirectoryVariable, state);
  std::string text;
  for (const auto& [name, value] : variables)
    text += arguments.has("csh") ? formatted("setenv {} {};\n", name, shell_word(value))
                                 : formatted("export {}={};\n", name, shell_word(value));
  return Answer{text};
}

}  // namespace

constexpr Verb kProfile{
    .summary = "set up a shell for our dispatcher, as LSF's profile does",
    .command = {.name = "nodeward profile",
                .introduction =
                    "Usage: eval \"$(nodeward profile)\"\nPuts bsub and the other commands on PATH, and sets "
                    "LSF_ENVDIR to\n"
                    "a directory in which other tools find the settings that are in force.\n\nOptions:",
                .options = kProfileOptions,
                .closing = "nodewardd must be running. For a private instance, set NODEWARD_DIR first."},
    .run = profile};

}  // namespace nodeward::cli
