// What a rollout takes from the machine on which it is started: nodeward.conf, the script and the staged
// files.
#pragma once

#include "agent/ops/maintenance/store.hpp"

namespace nodeward::maintenance {

class LocalSetup {
 public:
  // A variable of the same name overrides a MAINTAIN_ key of nodeward.conf.
  static Result<LocalSetup> read(const Environment& environment);

  RolloutStore store{""};
  RolloutSettings settings;

  // Makes the store's directory, which only its owner may enter.
  [[nodiscard]] Result<> prepare_store() const;

  // Reads and checks the files that plan.payload names, and completes it. Returns the script.
  Result<std::string> inspect_payload(RolloutPlan& plan) const;
  // Keeps that script and the staged files in the store, as the plan's next edition.
  Result<> keep_payload(RolloutPlan& plan, std::string_view script) const;

 private:
  // As root, fails if anybody but an administrator can change the file.
  [[nodiscard]] Result<> trust(const std::string& path) const;
  [[nodiscard]] Result<> trust_tree(const std::string& path, int depth) const;

  std::vector<uid_t> administrators_;
};

}  // namespace nodeward::maintenance
