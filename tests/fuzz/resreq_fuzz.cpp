#include "agent/base/text.hpp"
#include "agent/lsf/resreq/requirement.hpp"
#include "tests/fuzz/fuzz.hpp"

void nodeward::fuzz(const std::string& input) {
  const auto parsed = resreq::parse_requirement({&input, 1});
  const auto for_binding = resreq::parse_binding_requirement({&input, 1}, [](std::string_view) {});
  if (!parsed) {
    for (const std::string_view line : split(parsed.error().message, '\n')) require(printable(line) == line);
    return;
  }
  require(for_binding && for_binding->affinity == parsed->affinity);
  const std::string printed = to_string(*parsed);
  const auto again = resreq::parse_requirement({&printed, 1});
  require(printed.size() > std::size_t{64} * 1024 || (again && *again == *parsed));
}
