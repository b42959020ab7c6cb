#include "agent/cores/bind/discovery.hpp"

#include <sys/wait.h>

#include "agent/base/child.hpp"
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/cores/planner/machine_text.hpp"

namespace nodeward::bind {
namespace {

constexpr std::string_view kProgram = "nodeward-topology";

// hwloc obeys variables, and a job inherits its submitter's. A leftover HWLOC_XMLFILE would make us plan for
// another machine. Plugins would load the vendors' libraries, and the x86 backend visits every CPU and can
// hang on a busy one.
Environment environment_for_hwloc() {
  Environment environment{
      {"HWLOC_PLUGINS_PATH=/nonexistent", "HWLOC_COMPONENTS=-x86", "HWLOC_HIDE_ERRORS=2"}};
  if (const std::string path = Environment::of_this_process().get("LD_LIBRARY_PATH"); !path.empty())
    environment.set("LD_LIBRARY_PATH", path);
  return environment;
}

// It shares our directory and descriptors, so it finds the files that the user has named.
Result<planner::Machine> ask_hwloc(std::vector<std::string> argv) {
  argv.insert(argv.begin(), NW_TRY(find_own_file(kProgram).within("cannot look at the machine")));
  Pipe output = NW_TRY(make_pipe());
  const int sink = output.write_end.get();
  const pid_t child = NW_TRY(start_child({.argv = argv,
                                          .environment = environment_for_hwloc(),
                                          .streams = {ChildSpec::kInherited, sink, sink}})
                                 .within("cannot run " + printable(argv.front())));
  output.write_end = Fd{};
  const std::string text = read_all(output.read_end.get(), 64 * kMiB).value_or("");
  output.read_end = Fd{};
  // The status is lost if the job ignores SIGCHLD, so the text alone decides.
  ::waitpid(child, nullptr, 0);
  // The loader may have printed a warning first.
  if (const std::size_t start = text.find(formatted("{} 1\n", kProgram)); start != std::string::npos) {
    if (auto machine = planner::decode_machine(std::string_view{text}.substr(start), ""))
      return std::move(*machine);
  }
  const std::string own_message = formatted("{}: ", kProgram);
  if (text.starts_with(own_message)) return Error{std::string{trim(text.substr(own_message.size()))}};
  return fail("{} failed: {}", kProgram,
              text.empty() ? "it ended without a word" : printable(trim(text.substr(0, 500))));
}

}  // namespace

Result<planner::Machine> discover_this_machine() { return ask_hwloc({}); }

Result<> export_this_machine(const std::string& path) {
  NW_TRY(ask_hwloc({"--export", path}));
  return Ok{};
}

Result<planner::Machine> load_machine(const std::string& source) { return ask_hwloc({"--topology", source}); }

}  // namespace nodeward::bind
