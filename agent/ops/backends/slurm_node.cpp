#include "agent/ops/backends/slurm_node.hpp"

#include <array>

#include "agent/base/text.hpp"

namespace nodeward::backends::slurm {
namespace {

constexpr std::string_view kSoundSince = "sound since ";
constexpr std::size_t kLongestReason = 400;

// Each step of load adds 1 to the weight. Many different weights would slow Slurm's scheduling.
constexpr int kLastStep = 3;
constexpr double kStepPercent = 25;
constexpr double kSlackPercent = 5;  // so that a load on the edge of a step causes no updates
constexpr int kFirstBusyStep = 2;
// The feature nodeward_10_plus_2 records that the weight 12 is the site's 10 and our 2.
constexpr std::string_view kNotePrefix = "nodeward_";

// Such texts sort as their times do.
std::string utc_text(std::time_t time) {
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", ::gmtime_r(&time, &parts))};
}

Argv drain_because(const std::string& why) {
  return {"state=drain", formatted("reason={}{}", kHealthMark, replace_all(why, "\"", "'"))};
}

std::vector<std::string> feature_list(std::string_view text) {
  const std::vector<std::string_view> names = split(text == "(null)" ? "" : text, ',');
  return {names.begin(), names.end()};
}

std::string note_of(std::int64_t own_weight, int step) {
  return formatted("{}{}_plus_{}", kNotePrefix, own_weight, step);
}

}  // namespace

bool is_our_feature(const std::string& name) {
  return name == kIdleDiskFeature ||
         (name.starts_with(kNotePrefix) && name.find("_plus_") != std::string::npos);
}

Result<NodeRecord> read_node(const ProgramRunner& runner, const std::string& name) {
  const std::string text = NW_TRY(runner.output_of({"scontrol", "show", "node", name}));
  NodeRecord node{.weight = -1};
  std::size_t records = 0;
  for (const std::string_view line : split(text, '\n')) {
    std::string_view value = trim(line);
    const std::string_view key = take_until(value, '=');
    records += key == "NodeName" ? 1U : 0U;
    if (key == "AvailableFeatures") node.available_features = feature_list(value);
    if (key == "ActiveFeatures") node.active_features = feature_list(value);
    if (key == "Reason" && node.reason.empty()) node.reason = value.substr(0, value.rfind(" ["));
    if (key != "State" || node.weight >= 0) continue;
    const std::string_view state = take_word(value);
    const auto has = [&](std::string_view flag) { return state.find(flag) != std::string_view::npos; };
    node.is_drained = has("DRAIN");
    node.is_out = node.is_drained || has("DOWN") || has("FAIL");
    for (std::string_view word : words(value)) {
      if (take_until(word, '=') == "Weight") node.weight = parse_integer<std::int64_t>(word).value_or(-1);
    }
  }
  if (records != 1 || node.weight < 0)
    return fail("scontrol show node {}: cannot understand {}", printable(name), quote(text));
  return node;
}

Argv health_update(const NodeRecord& node, std::span<const health::Finding> faults, std::time_t now,
                   Duration clear_time) {
  const bool is_ours = node.is_drained && node.reason.starts_with(kHealthMark);
  if (!is_ours && (node.is_out || faults.empty())) return {};
  const std::string_view told = is_ours ? std::string_view{node.reason}.substr(kHealthMark.size()) : "";
  if (!faults.empty()) {
    // What was found may change at each run, so the reason is written again only if the subject does.
    const std::string count = faults.size() > 1 ? formatted("{} faults, the first: ", faults.size()) : "";
    const std::string subject =
        replace_all(count + faults.front().subject.text(), "\"", "'").substr(0, kLongestReason / 2);
    return told.starts_with(subject)
               ? Argv{}
               : drain_because(printable((count + faults.front().text()).substr(0, kLongestReason)));
  }
  if (!told.starts_with(kSoundSince)) return drain_because(formatted("{}{}", kSoundSince, utc_text(now)));
  const std::time_t limit = now - std::chrono::floor<std::chrono::seconds>(clear_time).count();
  // Unlike `resume`, this leaves a node that Slurm has set down meanwhile as it is.
  return told.substr(kSoundSince.size()) <= utc_text(limit) ? Argv{"state=undrain"} : Argv{};
}

Argv load_update(const NodeRecord& node, const collectors::Reading& busy_percent) {
  int old_step = 0;
  for (int step = 1; step <= kLastStep; ++step) {
    if (contains(node.available_features, note_of(node.weight - step, step))) old_step = step;
  }
  // A disk whose load is unknown must not attract jobs.
  const double percent = busy_percent.value.value_or(100);
  const bool stays = percent >= kStepPercent * old_step - kSlackPercent &&
                     percent < kStepPercent * (old_step + 1) + kSlackPercent;
  const int step = !busy_percent.present ? 0
                   : stays               ? old_step
                                         : std::min(kLastStep, static_cast<int>(percent / kStepPercent));
  const std::int64_t own_weight = node.weight - old_step;

  Argv update;
  if (step != old_step) update.push_back(formatted("weight={}", own_weight + step));
  std::array lists{node.available_features, node.active_features};
  for (std::vector<std::string>& features : lists) {
    std::erase_if(features, is_our_feature);
    if (busy_percent.present && step < kFirstBusyStep) features.emplace_back(kIdleDiskFeature);
    if (step > 0) features.push_back(note_of(own_weight, step));
  }
  if (!std::ranges::is_permutation(lists[0], node.available_features) ||
      !std::ranges::is_permutation(lists[1], node.active_features)) {
    update.push_back("availablefeatures=" + join(lists[0], ","));
    update.push_back("activefeatures=" + join(lists[1], ","));
  }
  return update;
}

}  // namespace nodeward::backends::slurm
