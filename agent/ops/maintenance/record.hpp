// A rollout as JSON, in the form that is stored. Pure.
#pragma once

#include "agent/ops/maintenance/rollout.hpp"

namespace nodeward::maintenance {

std::string to_record(const Rollout& rollout);
// Refuses a record of another version, and one that lacks a field with no safe default.
Result<Rollout> parse_record(std::string_view text);

// JSON holds only UTF-8, so other text would not come back as it was given.
bool can_be_recorded(std::string_view text);

}  // namespace nodeward::maintenance
