// `nodeward why -- COMMAND`: runs a command, and keeps its account.
#pragma once

#include "agent/base/environment.hpp"
#include "agent/base/result.hpp"
#include "agent/lsf/settings/collector_settings.hpp"
#include "collectors/accounts/account.hpp"

namespace nodeward::cli {

struct WatchedCommand {
  int status = 0;                            // as a shell gives it
  std::optional<accounts::Account> account;  // empty if /proc does not show the command
};

// Fails only if the command cannot be started.
Result<WatchedCommand> watch_command(const std::vector<std::string>& argv, const Environment& environment,
                                     const settings::CollectorSettings& settings);

}  // namespace nodeward::cli
