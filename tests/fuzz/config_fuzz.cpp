#include "agent/base/text.hpp"
#include "elim/config.hpp"
#include "tests/fuzz/fuzz.hpp"

void nodeward::fuzz(const std::string& input) {
  // #INCLUDE would have the fuzzer read this machine's files.
  std::string text = input;
  std::ranges::replace(text, '/', '_');
  const auto document = syntax::parse_document(text, "/nonexistent/conf");
  if (!document) return;
  const auto config = elim::parse_config(*document, "node07.example.org");
  require(config || config.error().message.starts_with("/nonexistent/conf:"));
}
