#include "agent/cli/live_snapshot.hpp"

#include "agent/placement/snapshot_json.hpp"
#include "agent/wire/client.hpp"

namespace nodeward::cli {
namespace {

Result<Answer> snapshot(const Arguments& arguments, const Environment& environment) {
  return Answer{to_json(NW_TRY(live_snapshot(arguments, environment)))};
}

}  // namespace

Result<placement::Snapshot> live_snapshot(const Arguments& /*arguments*/, const Environment& environment) {
  return placement::parse_snapshot(NW_TRY(wire::ask<wire::Text>(environment, wire::TakeSnapshot{})).text);
}

constexpr Verb kSnapshot{
    .summary = "print the live cluster as JSON",
    .command = {.name = "nodeward snapshot",
                .introduction = "Usage: nodeward snapshot\nPrints the live cluster, as placement sees it.",
                .closing = "`nodeward place --snapshot FILE` reads it."},
    .run = snapshot};

}  // namespace nodeward::cli
