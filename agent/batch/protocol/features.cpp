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

// What release 0.1.0 lacks, and whether a job needs it.
struct JobFeature {
  std::string_view name;
  bool is_for_agents;  // else only the dispatcher acts on it
  bool (*is_needed)(const JobSpec&);
};

bool has_new_path_patterns(const JobSpec& spec) {
  const std::string paths =
      join(std::array{spec.directory, spec.input, spec.output.path, spec.errors.path}, " ");
  return spec.makes_directory || paths.find("%H") != std::string::npos ||
         paths.find("%%") != std::string::npos;
}

constexpr auto kJobFeatures = std::to_array<JobFeature>({
    {"login-shell", true, [](const JobSpec& spec) { return !spec.login_shell.empty(); }},
    {"warning-signal", true, [](const JobSpec& spec) { return spec.warning_signal != 0; }},
    {"path-patterns", true, has_new_path_patterns},
    {"cpu-limit", true, [](const JobSpec& spec) { return spec.cpu_limit.has_value(); }},
    {"core-limit", true, [](const JobSpec& spec) { return !spec.core_limit.empty(); }},
    {"whole-hosts", false, [](const JobSpec& spec) { return spec.host_count != 0; }},
    {"user-priority", false, [](const JobSpec& spec) { return spec.user_priority != 0; }},
    {"gpus", false, [](const JobSpec& spec) { return !spec.gpus.empty(); }},
    {"orphan-end", false, [](const JobSpec& spec) { return spec.ends_if_orphaned; }},
});
constexpr std::string_view kTaskInput = "task-input";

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
  for (const JobFeature& feature : kJobFeatures) features.emplace_back(feature.name);
  features.emplace_back(kTaskInput);
  return features;
}

Features features_needed(const JobSpec& spec) {
  Features needed;
  if (spec.run_limit) needed.emplace_back(kRunLimit);
  if (!spec.memory_limit.empty()) needed.emplace_back(kMemoryLimit);
  for (const JobFeature& feature : kJobFeatures) {
    if (feature.is_for_agents && feature.is_needed(spec)) needed.emplace_back(feature.name);
  }
  return needed;
}

Features features_needed(const Request& request) {
  const auto* const submit = std::get_if<Submit>(&request);
  Features needed = submit != nullptr ? features_needed(submit->spec) : Features{};
  for (const JobFeature& feature : kJobFeatures) {
    if (submit != nullptr && !feature.is_for_agents && feature.is_needed(submit->spec))
      needed.emplace_back(feature.name);
  }
  if (const auto* task = std::get_if<StartTask>(&request); task != nullptr && task->has_input)
    needed.emplace_back(kTaskInput);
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
