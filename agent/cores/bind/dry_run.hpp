// --dry-run: plan as a launch would, claim nothing, and show the result.
#pragma once

#include <optional>
#include <string>

#include "agent/cores/bind/bind_request.hpp"

namespace nodeward::bind {

struct DryRun {
  std::optional<std::string> topology;  // another machine; this one's mask and ledger then play no part
  IdSet busy;
  bool as_json = false;
};

// Returns the text to print.
Result<std::string> dry_run(const DryRun& options, const BindOptions& choices, const Environment& environment,
                            const Warn& warn);

}  // namespace nodeward::bind
