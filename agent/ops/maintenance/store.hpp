// Where the current rollout is recorded: one JSON file, replaced whole and synced, beside its script and
// logs.
//
// Commands and the controller change it in turn, under one lock. A second lock marks the one controller.
#pragma once

#include <optional>
#include <string>

#include "agent/base/fd.hpp"
#include "agent/ops/maintenance/rollout.hpp"

namespace nodeward::maintenance {

class RolloutStore {
 public:
  explicit RolloutStore(std::string directory) : directory_(std::move(directory)) {}

  [[nodiscard]] const std::string& directory() const { return directory_; }
  [[nodiscard]] bool has_rollout() const;
  [[nodiscard]] Result<Rollout> load() const;

  // Waits for the lock, which lasts as long as the descriptor. Hold it from load() to save().
  [[nodiscard]] Result<Fd> lock() const;
  // Writes nothing if nothing has changed.
  [[nodiscard]] Result<> save(const Rollout& rollout) const;
  // Keeps the record among the rollout's own files, before the next takes its place.
  [[nodiscard]] Result<> archive(const Rollout& rollout) const;
  // Those of every edition. They may be large.
  void drop_staged_copies(RolloutPlan plan) const;

  // Empty if another process is the controller.
  [[nodiscard]] Result<std::optional<Fd>> become_controller() const;
  [[nodiscard]] bool has_controller() const;

  [[nodiscard]] std::string files_of(const RolloutPlan& plan) const { return directory_ + "/" + plan.id; }
  [[nodiscard]] std::string script_path(const RolloutPlan& plan) const;
  [[nodiscard]] std::string archive_path(const RolloutPlan& plan) const;
  [[nodiscard]] std::string log_path(const RolloutPlan& plan, const std::string& host) const;

 private:
  std::string directory_;
};

}  // namespace nodeward::maintenance
