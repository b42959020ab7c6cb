#include "agent/cli/live_snapshot.hpp"

#include <array>

#include "agent/batch/protocol/snapshot_json.hpp"
#include "agent/ops/backends/scheduler.hpp"

namespace nodeward::cli {
namespace {

constexpr auto kSnapshotOptions = std::to_array<Option>({kSchedulerOption});

Result<Answer> print_snapshot(const Arguments& arguments, const Environment& environment) {
  NW_TRY(backends::choose_scheduler(arguments.last("scheduler"), environment));
  const Result<placement::Snapshot> snapshot = live_snapshot(arguments, environment);
  return snapshot ? Answer{protocol::to_json(*snapshot)} : answer_no(snapshot.error());
}

}  // namespace

Result<placement::Snapshot> live_snapshot(const Arguments& arguments, const Environment& environment) {
  const auto kind = NW_TRY(backends::choose_scheduler(arguments.last("scheduler"), environment));
  const backends::Access access{.runner = {backends::scheduler_environment(environment)}, .warn = warn_user};
  return backends::make_scheduler(kind, access)->snapshot();
}

constexpr Verb kSnapshot{
    .summary = "print the live cluster as JSON",
    .command =
        {.name = "nodeward snapshot",
         .introduction =
             "Usage: nodeward snapshot [--scheduler NAME]\n"
             "Prints the cluster's hosts, load and compute units, as `nodeward place --snapshot` reads them.",
         .options = kSnapshotOptions},
    .run = print_snapshot,
    .status_on_error = kBadInput};

}  // namespace nodeward::cli
