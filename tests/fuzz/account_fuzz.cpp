#include "agent/base/stable_hash.hpp"
#include "agent/base/text.hpp"
#include "collectors/accounts/findings.hpp"
#include "collectors/accounts/record.hpp"
#include "tests/fuzz/fuzz.hpp"

// A job's record, with the right checksum, or no input would get far.
void nodeward::fuzz(const std::string& input) {
  const Result<accounts::Account> account =
      accounts::parse_record(formatted("{}sum\t{:016x}\n", input, stable_hash(input)));
  if (!account) return;
  for (const accounts::Finding& finding : judge(*account, [](uid_t /*any*/) { return "alice"; }).findings)
    require(finding.percent >= 0 && finding.percent <= 100 &&
            finding.message.find('\x1b') == std::string::npos);
}
