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
};

class Sampler {
 public:
  struct Plan {
    Measured measured;
    Duration interval{};
    settings::NodewardConf config;
    std::vector<std::string> elims;
    elim::SiblingRules rules;
  };

  // `on_change` follows each sample, and each change in what an ELIM reports; but not the first figures.
  Sampler(Plan plan, std::function<void()> on_change);
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;

  [[nodiscard]] Load load() const;
  [[nodiscard]] Duration interval() const { return plan_.interval; }
  [[nodiscard]] TimePoint last_sample() const { return last_sample_; }
  [[nodiscard]] const collectors::DiskLoad& disks() const { return disks_; }
  collectors::CollectorSet& collectors() { return collectors_; }

 private:
  void sample(TimePoint now);
  void on_timer();
  void advance_elims();

  Plan plan_;
  std::function<void()> on_change_;
  collectors::CollectorSet collectors_;
  const collectors::DiskLoad& disks_;
  elim::Reporter reporter_;
  TimePoint last_sample_;
  TimePoint next_sample_;
  std::map<std::string, double> own_;

  std::optional<elim::Supervisor> elims_;
  Source timer_;
  Source elim_deadline_;
  std::vector<Source> elim_outputs_;
};

}  // namespace nodeward::node
