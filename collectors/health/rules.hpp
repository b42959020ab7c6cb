// Reads and writes the rows of the Health table in nodeward.conf.
#pragma once

#include "agent/base/result.hpp"
#include "collectors/health/check.hpp"

namespace nodeward::health {

Result<> check_row(const settings::HealthRow& row);

// Of several rows for one item, the last counts.
Rules rules_for(const Check& check, const settings::CollectorSettings& settings);

// Whether a row for all checks turns every fault into a warning.
bool warns_of_everything(const settings::CollectorSettings& settings);

// A Health table that expects of `host` what the node has now.
std::string suggested_table(const std::string& host, const std::string& root,
                            const settings::CollectorSettings& settings);

}  // namespace nodeward::health
