#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/batch/lsf_commands/command_words.hpp"
#include "agent/batch/lsf_commands/tasks.hpp"
#include "agent/batch/net/client.hpp"
#include "agent/lsf/syntax/host_pattern.hpp"

namespace nodeward::lsf_commands {
namespace {

constexpr auto kBlaunchFlags = std::to_array<Flag>({
    {"z", "HOSTS", "a task on each of those hosts"},
    {"u", "FILE", "a task on each host in that file"},
    {"n", "", "give the task no stdin"},
    {"no-shell", "", "several words reach the program as they are, and it gets no stdin"},
});

// True also for a host that is not the job's, so that such a host is refused and not taken for a command.
bool is_host(const std::string& word, std::string_view own, const Environment& environment) {
  const auto is_it = [&](std::string_view host) { return syntax::same_host(host, word); };
  if (std::ranges::any_of(words(own), is_it)) return true;
  const auto cluster = net::ask<protocol::ClusterView>(environment, protocol::DescribeCluster{word});
  return cluster && cluster->hosts.size() == 1 && is_it(cluster->hosts.front().name);
}

// Launchers pass ssh's options, before the host or after it. They mean nothing here.
std::vector<std::string> without_ssh_options(std::span<const std::string> given) {
  std::vector<std::string> kept;
  std::size_t at = 0;
  for (; at < given.size() && given[at].size() > 1 && given[at].starts_with('-') && given[at] != "--"; ++at) {
    const std::string& word = given[at];
    const std::size_t letters = std::min(word.find_first_not_of("1246AaCfGgKkMNnqsTtvXxYy", 1), word.size());
    const bool takes_value =
        letters < word.size() && contains(std::string_view{"BbcDEeFIiJLlmOoPpQRSWw"}, word[letters]);
    if (word.starts_with("-no-") || (letters < word.size() && !takes_value)) {
      kept.push_back(word);
      if ((word == "-z" || word == "-u") && at + 1 < given.size()) kept.push_back(given[++at]);
      continue;
    }
    if (contains(word.substr(0, letters), 'n')) kept.emplace_back("-n");
    if (takes_value && letters + 1 == word.size() && at + 1 < given.size()) ++at;
  }
  std::ranges::copy(given.subspan(at), std::back_inserter(kept));
  return kept;
}

// As in a job, and under a launcher that gives its children nothing to read.
bool is_stdin_empty() {
  struct stat status {};
  return ::fstat(STDIN_FILENO, &status) != 0 || S_ISCHR(status.st_mode);
}

Result<Output> blaunch(const Arguments& given, const Environment& environment) {
  Arguments arguments = given;
  bool names_host = false;
  const auto number = parse_integer<std::int64_t>(environment.get("LSB_JOBID"));
  if (!number) return fail("blaunch works only inside a job: LSB_JOBID is not set");
  const protocol::JobId job{*number, parse_integer<int>(environment.get("LSB_JOBINDEX")).value_or(0)};
  std::vector<std::string> command = arguments.operands;
  std::string list = join(arguments.all("z"), " ");
  if (const auto path = arguments.last("u")) list += " " + NW_TRY(read_file(*path));
  if (!arguments.has("z") && !arguments.has("u")) {
    const Result<std::string> own = read_file(environment.get("LSB_DJOB_HOSTFILE"));
    const std::string first = command.empty() ? "" : command.front().substr(command.front().find('@') + 1);
    names_host = command.size() > 1 && is_host(first, own ? *own : "", environment);
    if (!names_host && !own)
      return fail("No host is named, and LSB_DJOB_HOSTFILE names no file that can be read");
    list = names_host ? first : *own;
    if (names_host) {
      const Arguments after_host = NW_TRY(read_flags(kBlaunch, std::span{command}.subspan(1)));
      std::ranges::copy(after_host.options, std::back_inserter(arguments.options));
      command = after_host.operands;
    }
  }
  const std::vector<std::string_view> hosts = words(list);
  if (command.empty() || hosts.empty())
    return fail("blaunch needs {}", command.empty() ? "a command" : "a host");
  const bool is_exact = arguments.has("no-shell");
  const TaskCommand task{.text = is_exact ? exact_command(command) : join(command, " "),
                         .directory = NW_TRY(current_directory()),
                         .takes_stdin = names_host && !is_exact && !arguments.has("n") && !is_stdin_empty()};
  return Output{.status = NW_TRY(run_tasks(job, {hosts.begin(), hosts.end()}, task, environment))};
}

}  // namespace

constexpr LsfCommand kBlaunch{
    .name = "blaunch",
    .operands = "[HOST] COMMAND...",
    .summary = "Inside a job, runs a task on one of its hosts, or one for each of its slots",
    .flags = kBlaunchFlags,
    .run = blaunch,
    .unsupported = "use-login-shell no-wait",
    .operands_end_options = true,
    .filter_words = without_ssh_options};

}  // namespace nodeward::lsf_commands
