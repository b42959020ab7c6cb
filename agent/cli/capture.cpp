#include "agent/ops/capture/capture.hpp"

#include <array>
#include <thread>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/cli/verb.hpp"
#include "agent/cores/bind/discovery.hpp"
#include "agent/lsf/settings/nodeward_conf.hpp"
#include "agent/lsf/syntax/site_files.hpp"
#include "elim/indices.hpp"
#include "elim/lim.hpp"

namespace nodeward::cli {
namespace {

constexpr int kMaxRoots = 1000;

constexpr auto kCaptureOptions = std::to_array<Option>({
    {"interval", 0, "SECONDS", "time between roots (default 1)"},
    {"count", 0, "N", "how many roots (default 2)"},
    {"root", 0, "DIR", "read DIR/proc and DIR/sys"},
});

struct CapturePlan {
  std::string directory;
  std::string from;
  Duration interval;
  int count;
};

// As one nodeward.conf, which includes the files if there are two.
Result<> copy_settings(const std::vector<std::string>& paths, const std::string& directory) {
  std::string includes;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    const std::string name = paths.size() == 1 ? "nodeward.conf" : formatted("nodeward.{}.conf", i + 1);
    NW_TRY(write_file(formatted("{}/{}", directory, name), NW_TRY(read_file(paths[i])), 0644));
    includes += formatted("#INCLUDE \"{}\"\n", name);
  }
  if (paths.size() > 1) NW_TRY(write_file(directory + "/nodeward.conf", includes, 0644));
  return Ok{};
}

Result<std::string> write_capture(const CapturePlan& plan, const Environment& environment) {
  // The capture holds serial numbers, which on the machine itself only root may read.
  NW_TRY(make_directory(plan.directory, 0700));
  std::string replay = "elim.disk --explain";
  const std::vector<std::string> paths = syntax::SiteFiles{environment}.nodeward_confs();
  NW_TRY(copy_settings(paths, plan.directory));
  if (!paths.empty()) replay += " --config nodeward.conf";
  const settings::CollectorSettings settings =
      settings::parse_nodeward_conf(
          settings::ConfFiles::read({}, syntax::SiteFiles{environment}),
          {settings::Scope::node, elim::host_name_below(plan.from), elim::vocabulary()})
          .collecting;
  replay += " --replay";
  const TimePoint start = Clock::now();
  for (int number = 1; number <= plan.count; ++number) {
    std::this_thread::sleep_until(start + (number - 1) * plan.interval);
    const std::string name = formatted("root{:0{}}", number, std::to_string(plan.count).size());
    NW_TRY(capture::capture_root(plan.from, formatted("{}/{}", plan.directory, name), settings));
  }
  std::string uses = formatted("  {} root*\n", replay);
  // A failure is only a warning: a machine that hwloc cannot read may be just what the report is about.
  const Result<> exported = bind::export_this_machine(plan.directory + "/topology.xml");
  if (!exported) complain("nodeward", "no topology: " + exported.error().message);
  if (exported) uses += "  nodeward-bind --dry-run --topology topology.xml -R 'affinity[core]'\n";
  NW_TRY(write_file(plan.directory + "/README",
                    formatted("Captured by nodeward {}. In this directory:\n{}", version(), uses), 0644));
  return formatted(
      "Wrote {}. In it, these show what nodeward sees here:\n{}"
      "It names this host, its mounts and its serial numbers. To send it, pack it with tar, which keeps its "
      "links.\n",
      printable(plan.directory), uses);
}

Result<Answer> capture(const Arguments& arguments, const Environment& environment) {
  if (arguments.operands.size() != 1 || arguments.operands.front().empty())
    return fail("give one new directory to write in; see nodeward capture --help");
  const CapturePlan plan{
      .directory = arguments.operands.front(),
      .from = arguments.last("root").value_or(""),
      .interval =
          NW_TRY(settings::parse_seconds(arguments.last("interval").value_or("1")).within("--interval")),
      .count = NW_TRY(arguments.integer("count", 2, kMaxRoots)).value_or(2)};
  if (exists(plan.directory) && (!exists(plan.directory + "/.") || !list_directory(plan.directory).empty()))
    return fail("{} is there already; give a new or empty directory", printable(plan.directory));
  if (!exists(plan.from + "/proc/diskstats")) return fail_errno("{}/proc/diskstats", printable(plan.from));
  const Result<std::string> written = write_capture(plan, environment);
  return written ? Answer{*written} : answer_no(written.error());
}

}  // namespace

constexpr Verb kCapture{
    .summary = "save this machine's disks and topology, for a bug report",
    .command =
        {.name = "nodeward capture",
         .introduction =
             "Usage: nodeward capture [OPTION]... DIR\n"
             "Writes into DIR the roots that elim.disk --replay takes, the topology that nodeward-bind\n"
             "--topology takes, and nodeward.conf.",
         .options = kCaptureOptions,
         .closing = "Exit status: 0 if it is written, 1 if that failed, 2 for bad usage."},
    .run = capture,
    .status_on_error = kBadInput,
    .takes_operands = true};

}  // namespace nodeward::cli
