#include "agent/node/node.hpp"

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
  return settings::parse_nodeward_conf(
      syntax::read_documents(syntax::SiteFiles{finds_settings_by}.nodeward_confs()),
      {settings::Scope::node, host, elim::vocabulary()});
}

void Node::restart(std::optional<Orders> orders) {
  if (orders) orders_ = std::move(orders);
  const settings::NodewardConf config = settings_.read_nodeward_conf();
  for (const std::string& mistake : config.mistakes) log_error(mistake);
  for (const std::string& mistake : settings_.mistakes) log_error(mistake);
  const syntax::SiteFiles files{settings_.environment};
  const settings::SiteResources site =
      settings_.conf_directory.empty() ? settings::SiteResources{} : settings::SiteResources::read(files);
  const Orders given = orders_.value_or(own_orders(site));
  const Duration declared = std::clamp<Duration>(given.interval.value_or(std::chrono::hours{1}),
                                                 std::chrono::seconds{1}, kUsualInterval);
  Sampler::Plan plan{.measured = given.measured,
                     .interval = config.interval.value_or(declared),
                     .config = config,
                     .rules = {.site = site,
                               .environment = settings_.environment,
                               .silence_limit = config.silence_limit,
                               .warn = log_rarely}};
  plan.config.collecting.administrators = site.administrators;
  if (!settings_.links.metrics_file.empty()) plan.config.indices.emplace_back(health::kFaultsIndex);
  // ELIMs that report a shared resource read this variable, as they do under IBM's LIM.
  plan.rules.environment.set("LSF_MASTER", given.is_master ? "Y" : "N");
  if (const std::string programs = files.parameter("LSF_SERVERDIR"); orders_ && programs.starts_with('/'))
    plan.elims = elim::find_siblings(programs);
  monitor_.reset();
  sampler_.emplace(std::move(plan), [this] { on_sampled(); });
  on_sampled();
}

std::optional<std::vector<bind::Claim>> Node::live_claims() const {
  Result<std::vector<bind::Claim>> claims =
      ledger_.read(bind::LivenessProbe{}, Clock::now() + kTimeForLedger);
  if (!claims) log_rarely(claims.error().message);
  if (!claims) return std::nullopt;
  return std::move(*claims);
}

jobs::DiskUse Node::counted_disk_use(const std::string& job) const {
  const auto use = disk_uses_.find(job);
  return monitor_ && use != disk_uses_.end() && monitor_->has_cgroup_counts(job) ? use->second
                                                                                 : jobs::DiskUse{};
}

// It also follows a change in what an ELIM reports, which is no new sample of the disks.
void Node::on_sampled() {
  const bool is_new =
      sampler_ && std::exchange(last_sample_, sampler_->last_sample()) != sampler_->last_sample();
  const bool has_metrics = !settings_.links.metrics_file.empty();
  // Before the table, or the audit could judge a task that has only just claimed.
  const auto claims = has_metrics ? live_claims() : std::nullopt;
  if (is_new) follow_jobs();
  listener_.on_change();
  if (has_metrics) write_metrics(claims, is_new);
}

void Node::follow_jobs() {
  disk_uses_.clear();
  if (!sampler_ || (settings_.links.metrics_file.empty() && !listener_.wants_jobs())) {
    monitor_.reset();
    table_.reset();
  } else if (monitor_ && table_) {
    disk_uses_ = sum_up(monitor_->refresh(), sampler_->disks(), *table_);
  } else {
    monitor_.emplace(table_.emplace(""), sampler_->collectors(), Error{"the daemon does not trace"},
                     sampler_->interval());
  }
}

void Node::write_metrics(const std::optional<std::vector<bind::Claim>>& claims, bool has_fresh_table) {
  if (!sampler_ || !table_) return;
  if (!claims) {
    audit_.reset();
  } else if (has_fresh_table && (!audit_ || Clock::now() >= next_audit_)) {
    audit_ = bind::audit(*claims, bind::LivenessProbe{}, *table_, ledger_.machine().value_or({}));
    next_audit_ = Clock::now() + kSamplesPerAudit * sampler_->interval();
  }
  const std::string text = load_metrics(sampler_->load(), std::time(nullptr)) +
                           disk_metrics(sampler_->disks().devices(), disk_uses_) +
                           binding_metrics(claims, audit_);
  if (const Result<> written = replace_file(settings_.links.metrics_file, text, 0644, Sync::no); !written)
    log_rarely(written.error().message);
}

}  // namespace nodeward::node
