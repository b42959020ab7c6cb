#include <array>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/batch/lsf_commands/job_options.hpp"
#include "agent/batch/lsf_commands/tasks.hpp"
#include "agent/batch/net/client.hpp"
#include "agent/lsf/syntax/host_pattern.hpp"

namespace nodeward::lsf_commands {
namespace {

constexpr auto kBlaunchFlags = std::to_array<Flag>({
    {"z", "HOSTS", "a task on each of those hosts"},
    {"u", "FILE", "a task on each host in that file"},
    {"n", "", "accepted: stdin is always /dev/null"},
    {"no-shell", "", "accepted: several words always reach the program as they are"},
});

// True also for a host that is not the job's, so that such a host is refused and not taken for a command.
bool is_host(const std::string& word, std::string_view own, const Environment& environment) {
  const auto is_it = [&](std::string_view host) { return syntax::same_host(host, word); };
  if (std::ranges::any_of(words(own), is_it)) return true;
  const auto cluster = net::ask<protocol::ClusterView>(environment, protocol::DescribeCluster{word});
  return cluster && cluster->hosts.size() == 1 && is_it(cluster->hosts.front().name);
}

Result<Output> blaunch(const Arguments& arguments, const Environment& environment) {
  const auto number = parse_integer<std::int64_t>(environment.get("LSB_JOBID"));
  if (!number) return fail("blaunch works only inside a job: LSB_JOBID is not set");
  const protocol::JobId job{*number, parse_integer<int>(environment.get("LSB_JOBINDEX")).value_or(0)};
  std::vector<std::string> command = arguments.operands;
  std::string list = join(arguments.all("z"), " ");
  if (const auto path = arguments.last("u")) list += " " + NW_TRY(read_file(*path));
  if (!arguments.has("z") && !arguments.has("u")) {
    const Result<std::string> own = read_file(environment.get("LSB_DJOB_HOSTFILE"));
    const bool names_host = command.size() > 1 && is_host(command.front(), own ? *own : "", environment);
    if (!names_host && !own)
      return fail("No host is named, and LSB_DJOB_HOSTFILE names no file that can be read");
    list = names_host ? command.front() : *own;
    if (names_host) command.erase(command.begin());
  }
  const std::vector<std::string_view> hosts = words(list);
  if (command.empty() || hosts.empty())
    return fail("blaunch needs {}", command.empty() ? "a command" : "a host");
  return Output{.status = NW_TRY(run_tasks(job, {hosts.begin(), hosts.end()}, shell_command(command),
                                           NW_TRY(current_directory()), environment))};
}

}  // namespace

constexpr LsfCommand kBlaunch{
    .name = "blaunch",
    .operands = "[HOST] COMMAND...",
    .summary = "Inside a job, runs a task on one of its hosts, or one for each of its slots",
    .flags = kBlaunchFlags,
    .run = blaunch,
    .unsupported = "use-login-shell no-wait",
    .operands_end_options = true};

}  // namespace nodeward::lsf_commands
