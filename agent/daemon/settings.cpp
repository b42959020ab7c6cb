#include "agent/daemon/settings.hpp"

#include <unistd.h>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/batch/net/client.hpp"
#include "agent/batch/net/client_files.hpp"
#include "agent/lsf/syntax/host_pattern.hpp"
#include "agent/lsf/syntax/site_files.hpp"
#include "elim/indices.hpp"

namespace nodeward::daemon {
namespace {

// An empty path means none, and an absolute one is kept as it was written.
std::string absolute(const std::string& path) {
  if (path.empty() || path.starts_with('/')) return path;
  return absolute_path(path);
}

Result<> choose_paths(const Arguments& arguments, DaemonSettings& settings) {
  Environment& environment = settings.environment;
  const std::string chosen = absolute(arguments.last("dir").value_or(""));
  settings.is_shared = ::geteuid() == 0 && !arguments.has("dir");
  settings.directory = arguments.has("dir") ? chosen
                       : settings.is_shared ? std::string{net::kSharedState}
                                            : net::users_own_directory(environment);
  if (settings.directory.empty())
    return fail("there is no directory for the state; give --dir DIR, or set HOME");
  settings.socket = settings.is_shared ? std::string{net::kSharedSocket} : settings.directory + "/socket";
  if (!chosen.empty()) environment.set("NODEWARD_LEDGER", chosen + "/ledger");

  std::string& conf = settings.conf_directory;
  conf = absolute(arguments.last("conf").value_or(environment.get("LSF_ENVDIR")));
  // A shell that was set up for our commands names the files that a daemon wrote. Those name the site's own.
  if (const auto written = syntax::SiteFiles::in_directory(conf).parameter(syntax::kOriginalDirectoryKey);
      !conf.empty() && !written.empty())
    conf = written;
  if (!exists(conf) && arguments.has("conf")) return fail_errno("--conf {}", printable(conf));
  settings.finds_settings_by.set("LSF_ENVDIR", conf);
  if (!exists(conf)) conf = settings.is_shared && exists(syntax::kOwnDirectory) ? syntax::kOwnDirectory : "";
  if (!conf.empty()) environment.set("LSF_ENVDIR", conf);

  settings.job_variables = {
      {std::string{net::kDirectoryVariable}, settings.is_shared ? "" : settings.directory},
      {"NODEWARD_LEDGER", environment.get("NODEWARD_LEDGER")}};
  const std::string for_clients = net::client_files_directory(settings.directory);
  settings.job_variables.emplace_back("LSF_ENVDIR", conf.empty() ? for_clients : conf);
  settings.job_variables.emplace_back("LSF_BINDIR", net::lsf_commands_directory().value_or(""));
  const std::string servers =
      conf.empty() ? "" : syntax::SiteFiles::in_directory(conf).parameter("LSF_SERVERDIR");
  settings.job_defaults = {{"LSF_SERVERDIR", servers.empty() ? for_clients : servers},
                           {"LSF_LIBDIR", for_clients}};
  return Ok{};
}

Result<> choose_role(const Arguments& arguments, DaemonSettings& settings) {
  settings::AgentSettings& links = settings.links;
  // The site's files configure the site's service. They do not apply to an instance that a user starts with
  // the site's LSF_ENVDIR.
  if (settings.is_shared) {
    links = settings.read_nodeward_conf().agent;
  } else if (arguments.has("conf")) {
    links =
        settings::parse_nodeward_conf(syntax::read_documents({settings.conf_directory + "/nodeward.conf"}),
                                      {settings::Scope::node, settings.host, elim::vocabulary()})
            .agent;
  }
  const bool is_named = !links.dispatcher.empty() && links.dispatcher != "Y";
  bool dispatches = is_named ? syntax::same_host(links.dispatcher, settings.host) : links.dispatcher == "Y";
  if (is_named) (dispatches ? links.join : links.listen).clear();
  if (arguments.has("join") || arguments.has("listen")) {
    links.join = arguments.last("join").value_or("");
    links.listen = arguments.last("listen").value_or("");
  } else if (dispatches && !links.join.empty()) {
    const Error clash = fail(
        "nodeward.conf: DISPATCHER=Y and JOIN exclude each other; in a file that all nodes share, write "
        "DISPATCHER=HOST");
    if (!settings.is_shared) return clash;
    settings.mistakes.push_back(clash.message + ". Until then this node runs no jobs");
    dispatches = false;
    links.join = links.listen = "";
  }
  if (!links.join.empty() && !links.listen.empty()) return fail("a node either listens or joins, not both");
  links.key_file = absolute(arguments.last("key").value_or(links.key_file));
  links.metrics_file = absolute(arguments.last("metrics").value_or(links.metrics_file));
  settings.follows_metrics_key = !arguments.has("metrics") && (settings.is_shared || arguments.has("conf"));
  if (links.key_file.empty())
    links.key_file = (settings.is_shared ? syntax::kOwnDirectory : settings.directory) + std::string{"/key"};

  using enum DaemonSettings::Role;
  const bool is_dispatcher = dispatches || !settings.is_shared || arguments.has("listen");
  settings.role = !links.join.empty() ? member : is_dispatcher ? dispatcher : monitor;
  if (settings.role == monitor && !std::exchange(links.listen, "").empty())
    settings.mistakes.emplace_back("nodeward.conf: LISTEN has no effect without DISPATCHER=Y");
  return Ok{};
}

}  // namespace

Result<DaemonSettings> make_settings(const Arguments& arguments, Environment environment) {
  if (!arguments.operands.empty())
    return fail("unexpected argument {}; see nodewardd --help", quote(arguments.operands.front()));
  DaemonSettings settings{
      {.host = arguments.last("name").value_or(this_host_name()), .environment = std::move(environment)}};
  if (!syntax::is_host_name(settings.host))
    return fail("{} cannot be a host's name; give another with --name", quote(settings.host));
  // An ELIM must not speak to systemd in our name.
  for (const char* name : {"NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID", "LISTEN_FDS", "LISTEN_PID"})
    settings.environment.unset(name);
  NW_TRY(choose_paths(arguments, settings));
  NW_TRY(choose_role(arguments, settings));
  return settings;
}

}  // namespace nodeward::daemon
