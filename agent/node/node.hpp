// What the daemon does on every node, under any scheduler: it samples the load, keeps an account of each job,
// and writes the metrics.
#pragma once

#include "agent/cores/bind/audit.hpp"
#include "agent/cores/bind/ledger.hpp"
#include "agent/node/job_accounts.hpp"
#include "agent/node/sampler.hpp"
#include "elim/settings_watch.hpp"

namespace nodeward::node {

struct NodeSettings {
  std::string host;
  std::string directory;              // of its state
  bool is_shared = false;             // root's, without --dir: it serves every user
  std::string conf_directory;         // empty: none
  Environment finds_settings_by;      // the variables by which nodeward.conf is looked for
  settings::AgentSettings links;      // with the options applied
  bool follows_metrics_key = false;   // no option has set the metrics file
  std::vector<std::string> mistakes;  // keys that contradict each other
  // For ELIMs and the ledger: ours, with LSF_ENVDIR and NODEWARD_LEDGER as they should be.
  Environment environment;

  // Reads the files again.
  [[nodiscard]] settings::NodewardConf read_nodeward_conf() const;
};

// From our own dispatcher. Only with these do we stand in for a LIM, and start the site's ELIMs.
struct Orders {
  Measured measured;
  std::optional<std::chrono::seconds> interval;
  bool is_master = false;
};

class Node {
 public:
  using Claims = std::optional<std::vector<bind::Claim>>;  // empty: the ledger cannot be read
  struct Listener {
    std::function<void(const Claims&)> on_change;             // of the load
    std::function<bool()> wants_jobs = [] { return false; };  // their use of the disks
  };

  Node(const NodeSettings& settings, bind::Ledger ledger) : settings_(settings), ledger_(std::move(ledger)) {}

  void set_listener(Listener listener) { listener_ = std::move(listener); }
  // Reads nodeward.conf again, and restarts any ELIMs. Without new orders, it keeps those that it has.
  void restart(std::optional<Orders> orders = std::nullopt);

  [[nodiscard]] Load load() const { return sampler_ ? sampler_->load() : Load{}; }
  [[nodiscard]] const bind::Ledger& ledger() const { return ledger_; }
  [[nodiscard]] Claims live_claims() const;
  // Unknown unless the job's cgroups have counted it.
  [[nodiscard]] jobs::DiskUse counted_disk_use(const std::string& job) const;

 private:
  [[nodiscard]] settings::NodewardConf sampled_settings() const;
  [[nodiscard]] Duration interval() const;
  [[nodiscard]] bool has_reader_of_load() const { return orders_ || !metrics_file_.empty(); }
  void follow_settings();
  void use_agent_settings();
  void on_change(Sampler::Change change);
  [[nodiscard]] bool are_settings_due() const;
  void look_for_jobs();
  void look_around();
  void write_metrics(const Claims& claims, bool has_fresh_table);

  const NodeSettings& settings_;
  bind::Ledger ledger_;
  Listener listener_;
  std::optional<Orders> orders_;
  std::optional<Sampler> sampler_;
  std::optional<elim::SettingsWatch> watch_;
  Source look_timer_ = Source::timer([this] { look_around(); });
  settings::AgentSettings agent_keys_;  // as nodeward.conf last had them
  std::string metrics_file_ = settings_.links.metrics_file;
  std::vector<uid_t> administrators_;
  std::optional<JobAccounts> accounts_;
  jobs::DiskUses disk_uses_;
  std::optional<bind::Audit> audit_;
  TimePoint next_audit_;
};

}  // namespace nodeward::node
