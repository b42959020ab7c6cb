#include <array>

#include "agent/cli/verb.hpp"
#include "agent/resreq/requirement.hpp"

namespace nodeward::cli {
namespace {

constexpr auto kOptions = std::to_array<Option>(
    {{"resreq", 'R', "STRING", "a requirement string; several are merged, as by bsub"}});

Result<Answer> check(const Arguments& arguments, const Environment& /*environment*/) {
  if (!arguments.has("resreq")) return fail("nothing to check; give -R STRING");
  return Answer{to_string(NW_TRY(resreq::parse_requirement(arguments.all("resreq")))) + "\n"};
}

}  // namespace

constexpr Verb kCheck{
    .summary = "check requirement strings and print their canonical form",
    .command =
        {.name = "nodeward check",
         .introduction = "Usage: nodeward check -R STRING [-R STRING]...\n"
                         "Checks LSF resource requirement strings and prints their canonical form.",
         .options = kOptions,
         .closing =
             "Any well-formed resource name passes. Exit status: 0 if the strings are valid, 2 if not."},
    .run = check,
    .status_on_error = kBadInput};

}  // namespace nodeward::cli
