#include <array>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/commands/job_options.hpp"
#include "agent/commands/tasks.hpp"
#include "agent/wire/client.hpp"

namespace nodeward::commands {
namespace {

constexpr auto kBlaunchFlags = std::to_array<Flag>({
    {"z", "HOSTS", "a task on each of those hosts"},
    {"u", "FILE", "a task on each host in that file"},
    {"n", "", "accepted: stdin is always /dev/null"},
    {"no-shell", "", "accepted: several words always reach the program as they are"},
});

Result<Output> blaunch(const Arguments& arguments, const Environment& environment) {
  const auto number = parse_integer<std::int64_t>(environment.get("LSB_JOBID"));
  if (!number) return fail("blaunch works only inside a job: LSB_JOBID is not set");
  const wire::JobId job{*number, parse_integer<int>(environment.get("LSB_JOBINDEX")).value_or(0)};
  std::vector<std::string> command = arguments.operands;
  std::string list = join(arguments.all("z"), " ");
  if (const auto path = arguments.last("u")) list += " " + NW_TRY(read_file(*path));
  if (!arguments.has("z") && !arguments.has("u")) {
    const auto cluster =
        command.size() > 1 ? wire::ask<wire::ClusterView>(environment, wire::DescribeCluster{command.front()})
                           : fail("no host");
    const bool names_host = cluster && cluster->hosts.size() == 1;
    list = names_host ? cluster->hosts.front().name
                      : NW_TRY(read_file(environment.get("LSB_DJOB_HOSTFILE")).within("LSB_DJOB_HOSTFILE"));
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

}  // namespace nodeward::commands
