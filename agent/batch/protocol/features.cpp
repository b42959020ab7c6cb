#include "agent/batch/protocol/features.hpp"

#include <array>

#include "agent/base/text.hpp"

namespace nodeward::protocol {
namespace {

// In the order of Request's alternatives.
constexpr auto kRequestNames = std::to_array<std::string_view>(
    {"submit", "list-jobs", "signal-jobs", "force-job", "await-job", "describe-cluster", "take-snapshot",
     "set-gate", "list-gate-events", "reconfigure", "start-task", "read-task", "put-file", "get-file"});
static_assert(kRequestNames.size() == std::variant_size_v<Request>, "every request needs a name");
constexpr std::size_t kRequestsOfFirstRelease = 14;

constexpr std::string_view kRunLimit = "run-limit";
constexpr std::string_view kMemoryLimit = "memory-limit";

Features features_of_first_release() {
  Features features(kRequestNames.begin(), kRequestNames.begin() + kRequestsOfFirstRelease);
  features.emplace_back(kRunLimit);
  features.emplace_back(kMemoryLimit);
  return features;
}

}  // namespace

Features our_features() {
  Features features = features_of_first_release();
  features.insert(features.end(), kRequestNames.begin() + kRequestsOfFirstRelease, kRequestNames.end());
  return features;
}

Features features_needed(const JobSpec& spec) {
  Features needed;
  if (spec.run_limit) needed.emplace_back(kRunLimit);
  if (!spec.memory_limit.empty()) needed.emplace_back(kMemoryLimit);
  return needed;
}

Features features_needed(const Request& request) {
  const auto* const submit = std::get_if<Submit>(&request);
  Features needed = submit != nullptr ? features_needed(submit->spec) : Features{};
  needed.emplace_back(kRequestNames.at(request.index()));
  return needed;
}

std::optional<std::string> first_missing(const Features& needed, const Features& offered) {
  static const Features kOfFirstRelease = features_of_first_release();
  for (const std::string& feature : needed) {
    if (!contains(offered.empty() ? kOfFirstRelease : offered, feature)) return feature;
  }
  return std::nullopt;
}

Result<> check_support(std::string_view who, const Features& needed, const Features& offered) {
  if (const auto missing = first_missing(needed, offered))
    return fail("{} runs a nodewardd that does not support {}; upgrade it", who, *missing);
  return Ok{};
}

}  // namespace nodeward::protocol
