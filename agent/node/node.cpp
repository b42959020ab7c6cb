#include "agent/node/node.hpp"

#include <unistd.h>

#include "agent/base/files.hpp"
#include "agent/node/log.hpp"
#include "agent/node/metrics.hpp"

namespace nodeward::node {
namespace {

constexpr Duration kUsualInterval = std::chrono::seconds{15};
// The audit walks the page tables of every bound task.
constexpr int kSamplesPerAudit = 4;
// Any user can write to the ledger, so it gets only so much of the daemon's time.
constexpr Duration kTimeForLedger = std::chrono::milliseconds{100};
constexpr Duration kSlack = std::chrono::milliseconds{500};

// With no dispatcher to say what to measure: what the site's files declare, and diskut and ssdut.
Orders own_orders(const settings::SiteResources& site) {
  Orders orders;
  for (const auto& [name, resource] : site.resources) {
    if (resource.interval) orders.measured.emplace(name, resource.is_text);
  }
  for (const elim::Index& index : elim::all_indices()) {
    if (index.by_default) orders.measured.emplace(index.name, false);
  }
  return orders;
}

}  // namespace

settings::NodewardConf NodeSettings::read_nodeward_conf() const {
  return settings::parse_nodeward_conf(settings::ConfFiles::read({}, syntax::SiteFiles{finds_settings_by}),
                                       {settings::Scope::node, host, elim::vocabulary()});
}

void Node::restart(std::optional<Orders> orders) {
  if (orders) orders_ = std::move(orders);
  if (!watch_) {
    watch_.emplace(settings_.read_nodeward_conf(), std::nullopt, settings_.finds_settings_by, settings_.host,
                   log_notice, Clock::now());
    agent_keys_ = watch_->config().agent;
    for (const std::string& mistake : watch_->config().mistakes) log_error(mistake);
    for (const std::string& mistake : settings_.mistakes) log_error(mistake);
  } else if (watch_->read_now()) {
    use_agent_settings();
  }
  const syntax::SiteFiles files{settings_.environment};
  const settings::SiteResources site =
      settings_.conf_directory.empty() ? settings::SiteResources{} : settings::SiteResources::read(files);
  administrators_ = site.administrators;
  const Orders given = orders_.value_or(own_orders(site));
  Sampler::Plan plan{.measured = given.measured,
                     .interval = interval(),
                     .config = sampled_settings(),
                     .rules = {.site = site,
                               .environment = settings_.environment,
                               .silence_limit = watch_->config().silence_limit,
                               .warn = log_rarely}};
  // ELIMs that report a shared resource read this variable, as they do under IBM's LIM.
  plan.rules.environment.set("LSF_MASTER", given.is_master ? "Y" : "N");
  if (const std::string programs = files.parameter("LSF_SERVERDIR"); orders_ && programs.starts_with('/'))
    plan.elims = elim::find_siblings(programs);
  plan.reports_rises = has_reader_of_load();
  if (accounts_) {
    accounts_->change_settings(plan.config.collecting);
  } else {
    accounts_.emplace(settings_.directory + "/accounts", plan.config.collecting, settings_.host,
                      settings_.is_shared ? std::nullopt : std::optional{::geteuid()},
                      [this] { return sampler_ ? sampler_->faults() : std::nullopt; });
  }
  sampler_.emplace(std::move(plan), [this](Sampler::Change change) { on_change(change); });
  on_change(Sampler::Change::new_sample);
}

settings::NodewardConf Node::sampled_settings() const {
  settings::NodewardConf config = watch_ ? watch_->config() : settings::NodewardConf{};
  config.collecting.administrators = administrators_;
  if (!metrics_file_.empty())
    config.indices.insert(config.indices.end(),
                          {std::string{health::kFaultsIndex}, std::string{elim::kSettingsIndex}});
  return config;
}

Duration Node::interval() const {
  const Duration declared =
      std::clamp<Duration>(orders_.value_or(Orders{}).interval.value_or(std::chrono::hours{1}),
                           std::chrono::seconds{1}, kUsualInterval);
  return watch_ ? watch_->config().interval.value_or(declared) : declared;
}

bool Node::are_settings_due() const { return watch_ && Clock::now() + kSlack >= watch_->deadline(); }

void Node::look_for_jobs() {
  if (!watch_ || !accounts_) return;
  accounts_->look_for_jobs();
  look_timer_.set_time(std::min(Clock::now() + health::Watch::kUsualPeriod, watch_->deadline()) + kSlack / 2);
}

// The sampler's own looks bring this about, so that one wake-up serves all.
void Node::look_around() {
  if (are_settings_due()) follow_settings();
  look_for_jobs();
}

void Node::follow_settings() {
  if (!watch_ || !sampler_ || !accounts_ || !watch_->advance(std::max(Clock::now(), watch_->deadline())))
    return;
  use_agent_settings();
  accounts_->change_settings(sampled_settings().collecting);
  sampler_->change_settings(sampled_settings(), interval(), has_reader_of_load());
  on_change(Sampler::Change::new_sample);
}

void Node::use_agent_settings() {
  if (!watch_) return;
  settings::AgentSettings before = std::exchange(agent_keys_, watch_->config().agent);
  if (settings_.follows_metrics_key && before.metrics_file != agent_keys_.metrics_file) {
    // Prometheus would go on reading the old figures.
    ::unlink(std::exchange(metrics_file_, agent_keys_.metrics_file).c_str());
  }
  before.metrics_file = agent_keys_.metrics_file;
  if (before != agent_keys_)
    log_notice("the keys that choose this daemon's role and links take effect only at its next start");
}

Node::Claims Node::live_claims() const {
  Result<std::vector<bind::Claim>> claims =
      ledger_.read(bind::LivenessProbe{}, Clock::now() + kTimeForLedger);
  if (!claims) log_rarely(claims.error().message);
  if (!claims) return std::nullopt;
  return std::move(*claims);
}

jobs::DiskUse Node::counted_disk_use(const std::string& job) const {
  const auto use = disk_uses_.find(job);
  return accounts_ && use != disk_uses_.end() && accounts_->accountant().monitor().has_cgroup_counts(job)
             ? use->second
             : jobs::DiskUse{};
}

void Node::on_change(Sampler::Change change) {
  // The settings must not change under the sampler's own call. But a turn of the loop costs as much as a
  // look.
  if (change == Sampler::Change::none && !are_settings_due()) return look_for_jobs();
  if (change != Sampler::Change::elims_values) look_timer_.trigger();
  if (change == Sampler::Change::none || !accounts_) return;
  const bool has_metrics = !metrics_file_.empty();
  // Before the table, or the audit could judge a task that has only just claimed.
  const Claims claims = has_metrics || listener_.on_change ? live_claims() : std::nullopt;
  const bool wants_jobs = change == Sampler::Change::new_sample && (has_metrics || listener_.wants_jobs());
  // Where samples are dear, the last one must do.
  const bool samples =
      wants_jobs && (accounts_->pause() <= kUsualInterval || (has_metrics && Clock::now() >= next_audit_));
  if (samples) accounts_->sample();
  if (wants_jobs) disk_uses_ = accounts_->take_disk_uses();
  if (listener_.on_change) listener_.on_change(claims);
  if (has_metrics) write_metrics(claims, samples);
}

void Node::write_metrics(const Claims& claims, bool has_fresh_table) {
  if (!sampler_ || !accounts_) return;
  if (!claims) {
    audit_.reset();
  } else if (has_fresh_table && (!audit_ || Clock::now() >= next_audit_)) {
    audit_ = bind::audit(*claims, bind::LivenessProbe{}, accounts_->accountant().table(),
                         ledger_.machine().value_or({}));
    next_audit_ = Clock::now() + kSamplesPerAudit * sampler_->interval();
  }
  const std::string text = load_metrics(sampler_->load(), std::time(nullptr)) +
                           disk_metrics(sampler_->disks().devices(), disk_uses_) +
                           nfs_metrics(sampler_->collectors().use<collectors::NfsLoad>().file_systems()) +
                           account_metrics(accounts_->accountant().running()) +
                           binding_metrics(claims, audit_);
  if (const Result<> written = replace_file(metrics_file_, text, 0644, Sync::no); !written)
    log_rarely(written.error().message);
}

}  // namespace nodeward::node
