#include <array>

#include "agent/batch/runner/fork_server.hpp"
#include "agent/daemon/service.hpp"
#include "agent/node/log.hpp"
#include "elim/process_state.hpp"

namespace nodeward::daemon {
namespace {

constexpr int kFailed = 1;
constexpr int kBadSettings = 2;

constexpr auto kOptions = std::to_array<Option>({
    {"dir", 0, "DIR", "a private instance, with its socket, state and ledger there"},
    {"conf", 0, "DIR", "nodeward.conf and LSF's files, each optional (default: $LSF_ENVDIR)"},
    {"name", 0, "HOST", "this host's name in the cluster"},
    {"listen", 0, "ADDR:PORT", "let other nodes' agents join"},
    {"join", 0, "ADDR:PORT", "report to that node's dispatcher"},
    {"key", 0, "FILE", "the cluster's key, from `nodeward keygen`"},
    {"metrics", 0, "FILE", "keep the metrics of the node and its jobs there, for Prometheus"},
});

constexpr Command kCommand{
    .name = "nodewardd",
    .introduction =
        "Usage: nodewardd [OPTION]...\n"
        "Watches the node, and keeps an account of each job for `nodeward why`. Where there is no\n"
        "scheduler it can also run jobs, from its own dispatcher or another node's.",
    .options = kOptions,
    .closing =
        "Run by a user, or with --dir, it serves only its owner. Run by root it serves every user, once\n"
        "/etc/nodeward/nodeward.conf has DISPATCHER=Y or JOIN=ADDR:PORT. It stays in the foreground. SIGHUP\n"
        "reloads; SIGTERM stops it and leaves the jobs running. Exit status: 0 when stopped, 2 for bad\n"
        "usage or settings, else 1."};

int run(const std::vector<std::string>& argv) {
  if (argv.size() == 2 && argv[0] == runner::kForkServerName) return runner::run_fork_server(argv[1]);
  elim::occupy_standard_descriptors();
  const Environment environment = Environment::of_this_process();
  const Result<Arguments> arguments = read_arguments(kCommand, argv);
  if (const auto text = arguments ? help_or_version(kCommand, *arguments) : std::nullopt)
    return print(*text) ? 0 : kFailed;
  const Result<DaemonSettings> settings =
      arguments ? make_settings(*arguments, environment) : arguments.error();
  if (!settings) {
    complain(kCommand.name, settings.error().message);
    return kBadSettings;
  }
  node::open_log(environment);
  const Result<int> status = serve(*settings);
  if (status) return *status;
  node::log_error(status.error().message);
  return status.error().code == EINVAL ? kBadSettings : kFailed;
}

}  // namespace
}  // namespace nodeward::daemon

int main(int argc, char** argv) { return nodeward::daemon::run({argv, argv + argc}); }
