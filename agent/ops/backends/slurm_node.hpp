// Tells Slurm of one node's health and disk load. All that must be remembered between two runs is kept in
// Slurm's own record of the node, so a reconfiguration, a reboot or an administrator's change cannot mislead
// it.
#pragma once

#include "agent/base/process.hpp"
#include "collectors/collector.hpp"
#include "collectors/health/finding.hpp"

namespace nodeward::backends::slurm {

// Begins the reason of each drain that is ours to lift.
inline constexpr std::string_view kHealthMark = "nodeward health: ";
// Begins a node's comment if that is ours. It holds what LSF would have in our indices.
inline constexpr std::string_view kCommentMark = "nodeward: ";
inline constexpr std::string_view kIdleDiskFeature = "diskidle";

struct NodeRecord {
  bool is_drained = false;
  bool is_out = false;  // drained, down or failed
  std::string reason;
  std::int64_t weight = 1;
  std::vector<std::string> available_features;
  std::vector<std::string> active_features;
  bool needs_its_drain = false;  // for a reboot or a power-down that the administrator has ordered
  std::string comment;
};

bool is_our_feature(const std::string& name);

Result<NodeRecord> read_node(const ProgramRunner& runner, const std::string& name);

// These return the words for `scontrol update`, or none if nothing must change. Pure.
Argv health_update(const NodeRecord& node, std::span<const health::Finding> faults, std::time_t now,
                   Duration clear_time);
Argv comment_update(const NodeRecord& node, const std::string& state);
Argv load_update(const NodeRecord& node, const collectors::Reading& busy_percent, bool sets_weight);

}  // namespace nodeward::backends::slurm
