// This host's load: LSF's built-in indices, ours, and whatever the site's own elim.* programs report.
#pragma once

#include "agent/lsf/settings/nodeward_conf.hpp"
#include "agent/node/loop.hpp"
#include "collectors/collector_set.hpp"
#include "collectors/disk_load.hpp"
#include "elim/reporter.hpp"
#include "elim/supervisor.hpp"

namespace nodeward::node {

using Measured = std::map<std::string, bool>;  // the site's resources, and whether each is a text

struct Load {
  std::map<std::string, double> numbers;  // an index that is not here is unknown
  std::vector<std::pair<std::string, std::string>> texts;
  std::optional<std::vector<health::Finding>> faults;  // empty: health is not checked
  std::vector<health::Finding> warnings;
};

class Sampler {
 public:
  struct Plan {
    Measured measured;
    Duration interval{};
    settings::NodewardConf config;
    std::vector<std::string> elims;
    elim::SiblingRules rules;
    bool reports_rises = true;  // somebody reads the load
  };

  enum class Change { new_sample, elims_values, none };
  // `on_change` also follows the looks between samples. It is not told of the first figures.
  Sampler(Plan plan, std::function<void(Change)> on_change);
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;

  // Keeps the site's ELIMs running, and the faults known. References to the collectors end.
  void change_settings(settings::NodewardConf config, Duration interval, bool reports_rises);

  [[nodiscard]] Load load() const;
  // Empty where health is not checked.
  [[nodiscard]] std::optional<std::vector<health::Finding>> faults() const {
    return reporter_.health() != nullptr ? std::optional{reporter_.health()->faults()} : std::nullopt;
  }
  [[nodiscard]] Duration interval() const { return plan_.interval; }
  const collectors::DiskLoad& disks() { return collectors().use<collectors::DiskLoad>(); }
  collectors::CollectorSet& collectors() { return reporter_.collectors(); }

 private:
  void take_first_samples();
  void sample(TimePoint now);
  void on_timer();
  void advance_elims();

  Plan plan_;
  std::function<void(Change)> on_change_;
  elim::Reporter reporter_;
  TimePoint next_sample_;
  std::map<std::string, double> own_;

  std::optional<elim::Supervisor> elims_;
  Source timer_;
  Source elim_deadline_;
  std::vector<Source> elim_outputs_;
};

}  // namespace nodeward::node
