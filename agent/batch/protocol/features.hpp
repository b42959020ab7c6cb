// What a release can do, by name. Sites upgrade node by node, so the two ends of a link tell each other their
// features, and neither sends what the other would not understand. Pure.
//
// A new request, or a new field that must not be ignored, gets a new name: add it to our_features() and to
// features_needed().
#pragma once

#include "agent/batch/protocol/requests.hpp"

namespace nodeward::protocol {

Features our_features();

// What whoever serves the request must support.
Features features_needed(const Request& request);
// The job's limits, which the agent on each of its hosts must enforce.
Features features_needed(const JobSpec& spec);

// Release 0.1.0 sends no list, so an empty `offered` stands for the features of that release.
std::optional<std::string> first_missing(const Features& needed, const Features& offered);
// The same as an error. `who` is, for example, "Host h2".
Result<> check_support(std::string_view who, const Features& needed, const Features& offered);

}  // namespace nodeward::protocol
