#include <array>

#include "agent/base/fd.hpp"
#include "agent/base/options.hpp"
#include "agent/cores/planner/machine_text.hpp"
#include "agent/cores/topology/loading.hpp"

namespace nodeward::topology {
namespace {

constexpr auto kOptions = std::to_array<Option>({
    {"topology", 0, "MACHINE", "describe this hwloc XML file or synthetic machine instead"},
    {"export", 0, "FILE", "also write this machine as XML"},
});

constexpr Command kCommand{
    .name = "nodeward-topology",
    .introduction =
        "Usage: nodeward-topology [--topology MACHINE | --export FILE]\n"
        "Asks hwloc about this machine, for nodeward's other programs. People want `nodeward topology`.",
    .options = kOptions};

Result<> run(const std::vector<std::string>& argv) {
  const Arguments arguments = NW_TRY(read_arguments(kCommand, argv));
  if (const auto text = help_or_version(kCommand, arguments)) return print(*text);
  if (!arguments.operands.empty()) return fail("it takes only options; see --help");
  const std::optional<std::string> source = arguments.last("topology");
  const planner::Machine machine =
      NW_TRY(source ? load_machine(*source) : discover(arguments.last("export").value_or("")));
  return print(planner::encode_machine(machine, ""));
}

}  // namespace
}  // namespace nodeward::topology

int main(int argc, char** argv) {
  using namespace nodeward;
  const Result<> outcome = topology::run({argv, argv + argc});
  if (!outcome) complain(topology::kCommand.name, outcome.error().message);
  return outcome ? 0 : 1;
}
