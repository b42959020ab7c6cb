// The checks of `nodeward doctor`. None changes anything, and each finding says how to fix the fault.
#pragma once

#include <string>
#include <vector>

#include "agent/lsf/settings/nodeward_conf.hpp"
#include "agent/ops/backends/host_reports.hpp"
#include "agent/ops/site/installation.hpp"

namespace nodeward::doctor {

struct Diagnosis {
  enum class Level { ok, doubt, fault };

  std::string_view subject;
  Level level;
  std::string finding;
  std::string remedy;              // empty only for ok
  std::vector<std::string> hosts;  // that it concerns, in a diagnosis of the cluster
};

using Diagnoses = std::vector<Diagnosis>;

// What is being examined.
struct CheckedNode {
  const Environment& environment;
  std::string root;           // of /proc, /sys and /run; empty for this machine
  std::string nodeward_conf;  // need not exist
  settings::NodewardConf config;

  [[nodiscard]] bool runs_jobs() const {
    return !config.agent.dispatcher.empty() || !config.agent.join.empty();
  }
};

// Adds the findings on one subject.
class Examination {
 public:
  Examination(Diagnoses& all, std::string_view subject) : all_(all), subject_(subject), first_(all.size()) {}

  void doubt(std::string finding, std::string remedy) const {
    all_.push_back({subject_, Diagnosis::Level::doubt, std::move(finding), std::move(remedy)});
  }
  void fault(std::string finding, std::string remedy) const {
    all_.push_back({subject_, Diagnosis::Level::fault, std::move(finding), std::move(remedy)});
  }
  // Said only if nothing else has been.
  void otherwise_ok(std::string finding) const {
    if (all_.size() == first_) all_.push_back({subject_, Diagnosis::Level::ok, std::move(finding), ""});
  }

 private:
  Diagnoses& all_;
  std::string_view subject_;
  std::size_t first_;
};

Diagnoses examine(const site::SiteHints& hints, const Environment& environment, const std::string& root);

// From what the scheduler knows of each host. Fails only if the scheduler cannot be chosen.
Result<Diagnoses> examine_cluster(const std::optional<std::string>& scheduler_name,
                                  const Environment& environment);

// The parts of examine().
void examine_lsf(const CheckedNode& node, const site::SiteHints& hints, Diagnoses& diagnoses);
// The hosts that a rollout has left closed, by what the scheduler says.
void examine_failed_hosts(const backends::ClusterReport& cluster, Diagnoses& diagnoses);
void examine_running_elim(const site::Installation& site, const std::string& path, const Examination& report);
void examine_disks(const CheckedNode& node, Diagnoses& diagnoses);
void examine_ledger(const CheckedNode& node, const Examination& report);
void examine_node(const CheckedNode& node, Diagnoses& diagnoses);

}  // namespace nodeward::doctor
