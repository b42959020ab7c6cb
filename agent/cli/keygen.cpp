#include "agent/base/text.hpp"
#include "agent/batch/net/key.hpp"
#include "agent/cli/verb.hpp"

namespace nodeward::cli {
namespace {

Result<Answer> keygen(const Arguments& arguments, const Environment& /*environment*/) {
  if (arguments.operands.size() != 1) return fail("give the name of one file to make");
  NW_TRY(net::write_new_key(arguments.operands.front()));
  return Answer{
      formatted("Wrote {}. Copy it to every node, with mode 0600.\n", printable(arguments.operands.front()))};
}

}  // namespace

constexpr Verb kKeygen{
    .summary = "make the key that lets agents join a dispatcher",
    .command = {.name = "nodeward keygen",
                .introduction =
                    "Usage: nodeward keygen FILE\nMakes a cluster's key. It never replaces a file.",
                .closing = "Whoever holds the key can run anything as anyone on every node that has it."},
    .run = keygen,
    .status_on_error = kBadInput,
    .takes_operands = true};

}  // namespace nodeward::cli
