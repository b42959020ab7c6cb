// The planner alone, on the 384-thread machine of the corpus or else on a synthetic one of the same shape.
#include <benchmark/benchmark.h>

#include "agent/base/environment.hpp"
#include "agent/cores/bind/discovery.hpp"
#include "agent/cores/planner/planner.hpp"
#include "agent/lsf/resreq/requirement.hpp"

namespace nodeward {
namespace {

void plan_192_tasks(benchmark::State& state, const std::string& text) {
  const std::string corpus = Environment::of_this_process().get("NODEWARD_CORPUS");
  const auto machine = bind::load_machine(corpus.empty() ? "pack:24 [numa] l3:1 core:8 pu:2"
                                                         : corpus + "/data/topologies/xeon-24s-384pu.xml");
  const auto requirement = resreq::parse_requirement({&text, 1});
  if (!machine || !requirement) return state.SkipWithError("cannot load the machine or the request");
  const planner::Request request{requirement->affinity.value_or(resreq::Affinity{}), 192};
  const planner::HostState idle = idle_state(*machine);
  while (state.KeepRunning()) {
    if (!plan(*machine, request, idle)) state.SkipWithError("the request does not fit");
  }
}

BENCHMARK_CAPTURE(plan_192_tasks, pack, "affinity[core:membind=localprefer:distribute=pack]");
BENCHMARK_CAPTURE(plan_192_tasks, balance,
                  "affinity[core:cpubind=numa:membind=localonly:distribute=balance]");
BENCHMARK_CAPTURE(plan_192_tasks, exclusive,
                  "affinity[thread(1,exclusive=(core,injob|alljobs)):distribute=pack]");

}  // namespace
}  // namespace nodeward

BENCHMARK_MAIN();
