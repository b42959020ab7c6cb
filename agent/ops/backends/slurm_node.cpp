#include "agent/ops/backends/slurm_node.hpp"

#include <array>

#include "agent/base/text.hpp"
#include "agent/ops/backends/slurm_output.hpp"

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

// `scontrol show node` would download every node of the cluster.
Result<NodeRecord> read_node(const ProgramRunner& runner, const std::string& name) {
  const std::string format =
      "--Format=NodeList:0|,StateComplete:0|,Weight:0|,Features:0|,features_act:0|,Reason:0\x1f,Comment:0";
  const std::string text =
      NW_TRY(runner.output_of({"sinfo", "--all", "--Node", "--noheader", "--nodes=" + name, format}));
  if (trim(text).empty()) return fail("Slurm has no node {} in any partition", quote(name));
  // A node has a line for each of its partitions.
  std::string_view line = std::string_view{text}.substr(0, text.find('\n'));
  const auto next = [&] { return trim(take_until(line, '|')); };
  const std::string_view listed = next();
  const NodeState state{next()};
  const auto weight = parse_integer<std::int64_t>(next());
  if (listed != name || !weight) return fail("sinfo: cannot understand {}", quote(text));
  NodeRecord node{.is_drained = state.has("drain"),
                  .is_out = state.has("drain down fail"),
                  .weight = *weight,
                  .available_features = feature_list(next()),
                  .active_features = feature_list(next()),
                  .needs_its_drain = state.has("reboot_requested reboot_issued power_down powering_down")};
  node.reason = trim(take_until(line, '\x1f'));
  node.comment = trim(line);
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
    const std::string subject = replace_all(count + faults.front().subject.text() + ": expected", "\"", "'")
                                    .substr(0, kLongestReason / 2);
    return told.starts_with(subject)
               ? Argv{}
               : drain_because(printable((count + faults.front().text()).substr(0, kLongestReason)));
  }
  // Slurm adds its own words after a reboot. A time that has not come was written by a clock that was fast.
  const std::string since{
      told.starts_with(kSoundSince) ? told.substr(kSoundSince.size(), utc_text(now).size()) : ""};
  if (since.empty() || since > utc_text(now))
    return drain_because(formatted("{}{}", kSoundSince, utc_text(now)));
  const std::time_t limit = now - std::chrono::floor<std::chrono::seconds>(clear_time).count();
  // Unlike `resume`, this leaves a node that Slurm has set down meanwhile as it is.
  return since <= utc_text(limit) && !node.needs_its_drain ? Argv{"state=undrain"} : Argv{};
}

Argv comment_update(const NodeRecord& node, const std::string& state) {
  const std::string wanted = std::string{kCommentMark} + state;
  const bool is_the_sites =
      !node.comment.empty() && node.comment != "(null)" && !node.comment.starts_with(kCommentMark);
  return is_the_sites || node.comment == wanted ? Argv{} : Argv{"comment=" + wanted};
}

Argv load_update(const NodeRecord& node, const collectors::Reading& busy_percent, bool sets_weight) {
  int added = 0;
  for (int step = 1; step <= kLastStep; ++step) {
    const std::string note = note_of(node.weight - step, step);
    if (contains(node.available_features, note) || contains(node.active_features, note)) added = step;
  }
  // A disk whose load is unknown must not attract jobs.
  const double percent = busy_percent.value.value_or(100);
  const bool stays =
      percent >= kStepPercent * added - kSlackPercent && percent < kStepPercent * (added + 1) + kSlackPercent;
  const int step = !busy_percent.present || !sets_weight ? 0
                   : stays                               ? added
                           : std::min(kLastStep, static_cast<int>(percent / kStepPercent));
  const bool was_idle = contains(node.available_features, kIdleDiskFeature);
  const bool is_idle =
      busy_percent.present &&
      (sets_weight ? step < kFirstBusyStep
                   : percent < kStepPercent * kFirstBusyStep + (was_idle ? kSlackPercent : -kSlackPercent));
  const std::int64_t own_weight = node.weight - added;

  Argv update;
  if (step != added) update.push_back(formatted("weight={}", own_weight + step));
  std::vector<std::string> ours;
  if (is_idle) ours.emplace_back(kIdleDiskFeature);
  if (step > 0) ours.push_back(note_of(own_weight, step));
  std::array lists{node.available_features, node.active_features};
  for (std::vector<std::string>& features : lists) {
    std::erase_if(features, is_our_feature);
    features.insert(features.end(), ours.begin(), ours.end());
  }
  // With node_features/helpers, Slurm never drops an active feature that the plugin does not manage. So one
  // that is only active is no reason for an update.
  const bool are_active = std::ranges::all_of(
      ours, [&](const std::string& name) { return contains(node.active_features, name); });
  if (!std::ranges::is_permutation(lists[0], node.available_features) || !are_active) {
    update.push_back("availablefeatures=" + join(lists[0], ","));
    update.push_back("activefeatures=" + join(lists[1], ","));
  }
  return update;
}

}  // namespace nodeward::backends::slurm
