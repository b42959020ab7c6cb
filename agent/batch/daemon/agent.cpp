#include "agent/batch/daemon/agent.hpp"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <array>

#include "agent/base/files.hpp"
#include "agent/base/options.hpp"
#include "agent/base/text.hpp"
#include "agent/batch/daemon/log.hpp"
#include "agent/batch/net/client_files.hpp"
#include "agent/batch/protocol/features.hpp"
#include "agent/batch/runner/metrics.hpp"
#include "agent/cores/bind/job_gpus.hpp"
#include "agent/cores/bind/kernel_binding.hpp"
#include "agent/cores/bind/launch.hpp"
#include "agent/cores/planner/machine_text.hpp"
#include "collectors/host_load.hpp"

namespace nodeward::daemon {
namespace {

constexpr Duration kUsualInterval = std::chrono::seconds{15};
// The audit walks the page tables of every bound task.
constexpr int kSamplesPerAudit = 4;
// Any user can write to the ledger, so it gets only so much of the daemon's time.
constexpr Duration kTimeForLedger = std::chrono::milliseconds{100};
constexpr Duration kBetweenLedgerReads = std::chrono::milliseconds{200};

// What to measure when there is no dispatcher to say so: what the site's files declare, or else diskut and
// ssdut.
protocol::Welcome own_welcome(const settings::SiteResources& site) {
  protocol::Welcome welcome;
  for (const auto& [name, resource] : site.resources) {
    if (resource.interval)
      welcome.measured.push_back(
          {name, resource.is_text ? syntax::ResourceType::string : syntax::ResourceType::numeric});
  }
  for (const elim::Index& index : elim::all_indices()) {
    if (index.by_default)
      welcome.measured.push_back({std::string{index.name}, syntax::ResourceType::numeric});
  }
  return welcome;
}

IdSet held_by_others(const std::vector<bind::Claim>& claims) {
  IdSet held;
  for (const bind::Claim& claim : claims) {
    if (claim.within.empty() && !claim.launch.starts_with(bind::kJobClaimPrefix)) held |= claim.held_cpus();
  }
  return held;
}

Result<std::string> staged_path(const std::string& directory, const std::string& name) {
  const std::string staging = directory + "/staged";
  std::string path = resolve_path(staging, name);
  if (!path.starts_with(staging + "/")) return fail("{} leads out of the staging directory", quote(name));
  return path;
}

Result<protocol::Reply> put_file(const std::string& directory, const protocol::PutFile& piece) {
  const std::string path = NW_TRY(staged_path(directory, piece.name));
  make_parents(path, 0700);
  const Fd file{::open(
      path.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC | (piece.offset == 0 ? O_TRUNC : 0), 0600)};
  if (!file || ::lseek(file.get(), static_cast<off_t>(piece.offset), SEEK_SET) < 0 ||
      !write_all(file.get(), piece.bytes))
    return fail_errno("cannot write {}", printable(path));
  return protocol::Reply{protocol::Text{path}};
}

// The daemon's own variables and device cgroup limit them, as they would for any program.
std::vector<protocol::Gpu> gpus_for_jobs(planner::Machine& machine, Environment environment) {
  bind::ask_drivers(machine, {.gpus = true});
  bind::fix_gpu_order(environment);
  const planner::Devices all = machine.devices_of(planner::Device::Kind::gpu);
  const bind::JobGpus found = bind::find_job_gpus(all, bind::access_to(all), environment);
  for (const std::string& doubt : found.doubts) log_rarely(doubt);
  std::vector<protocol::Gpu> gpus;
  for (std::size_t at = 0; at < found.gpus.size(); ++at) {
    // Parts of one GPU are not handed out apart.
    if (std::ranges::count(gpus, found.gpus[at].address, &protocol::Gpu::address) == 0)
      gpus.push_back({found.gpus[at].address, found.selectors[at], found.gpus[at].vendor});
  }
  return gpus;
}

}  // namespace

Result<std::unique_ptr<Agent>> Agent::open(const DaemonSettings& settings, rlim_t jobs_descriptor_limit,
                                           Send send) {
  auto agent =
      std::make_unique<Agent>(settings, NW_TRY(bind::Ledger::open(settings.environment)), std::move(send));
  if (settings.role != DaemonSettings::Role::monitor) NW_TRY(agent->prepare_for_jobs(jobs_descriptor_limit));
  // A dispatcher's own agent is told what to measure at once.
  if (settings.role != DaemonSettings::Role::dispatcher) agent->restart_sampler();
  return agent;
}

Agent::Agent(const DaemonSettings& settings, bind::Ledger ledger, Send send)
    : settings_(settings), ledger_(std::move(ledger)), send_(std::move(send)) {}

Result<> Agent::prepare_for_jobs(rlim_t descriptor_limit) {
  const runner::Spool spool{settings_.directory};
  facts_.features = protocol::our_features();
  facts_.release = version();
  facts_.spool_id = NW_TRY(spool.prepare());
  facts_.boot_id = trim(NW_TRY(read_file(settings_.links.boot_id_file)));
  if (!settings_.is_shared) facts_.only_user = ::geteuid();
  runs_.emplace(spool,
                runner::HostJobSettings{facts_.boot_id, facts_.only_user, "", settings_.job_variables,
                                        settings_.job_defaults},
                descriptor_limit,
                runner::Runs::Listener{[this](const protocol::RunReport& report) { send_(report); },
                                       log_warning, log_notice});
  NW_TRY(runs_->adopt());

  ledger_events_ = Fd{::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
  // If the ledger cannot be watched, other launches' claims are still read at each sample.
  if (::inotify_add_watch(ledger_events_.get(), ledger_.path().c_str(), IN_CLOSE_WRITE) < 0) return Ok{};
  ledger_watch_ = net::Source::watch(ledger_events_.get(), EPOLLIN, [this] { on_ledger_changed(); });
  ledger_pause_ = net::Source::timer([this] { ledger_watch_.set_events(EPOLLIN); });
  return Ok{};
}

protocol::Hello Agent::hello() {
  collectors::CollectorSet collectors{{}, log_rarely};
  const auto& host = collectors.use<collectors::HostLoad>();
  collectors.collect("", Clock::now());
  facts_.numbers = {host.sizes().begin(), host.sizes().end()};
  facts_.allowed_cpus = bind::cpu_mask_of(0).value_or({});
  facts_.numbers.emplace_back("ncpus", static_cast<double>(facts_.allowed_cpus.ids().size()));
  Result<planner::Machine> machine = ledger_.machine();
  facts_.gpus = machine ? std::optional{gpus_for_jobs(*machine, settings_.environment)} : std::nullopt;
  if (!machine) log_rarely("this host can serve no affinity[]: " + machine.error().message);
  facts_.machine = machine ? planner::encode_machine(*machine, "") : "";
  facts_.allowed_nodes = bind::allowed_nodes().value_or(machine ? machine->node_ids() : IdSet{});
  claimed_cpus_ = held_by_others(live_claims().value_or(std::vector<bind::Claim>{}));
  return {settings_.host, facts_, load(), process_};
}

protocol::Load Agent::load() const {
  protocol::Load load = sampler_ ? sampler_->load() : protocol::Load{};
  load.claimed_cpus = claimed_cpus_;
  if (runs_) load.runs = runs_->reports();
  for (protocol::RunReport& report : load.runs) disk_use_.fill_in(report);
  return load;
}

void Agent::receive(const protocol::Message& message) {
  if (!runs_) return;
  if (const auto* welcome = std::get_if<protocol::Welcome>(&message)) on_welcome(*welcome);
  if (const auto* start = std::get_if<protocol::Start>(&message)) runs_->start(*start);
  if (const auto* control = std::get_if<protocol::Control>(&message)) runs_->control(*control);
  if (const auto* release = std::get_if<protocol::Release>(&message)) runs_->release(release->run);
  if (const auto* question = std::get_if<protocol::Question>(&message)) {
    Result<protocol::Reply> reply = serve(*question);
    send_(protocol::Answer{question->ticket,
                           reply ? std::move(*reply) : protocol::Refusal{reply.error().message}});
  }
}

// The dispatcher has checked the caller's rights.
Result<protocol::Reply> Agent::serve(const protocol::Question& question) {
  if (const auto* piece = std::get_if<protocol::PutFile>(&question.request))
    return put_file(settings_.directory, *piece);
  if (const auto* file = std::get_if<protocol::GetFile>(&question.request))
    return protocol::Reply{
        protocol::Text{NW_TRY(read_file(NW_TRY(staged_path(settings_.directory, file->name)), kMiB))}};
  if (!question.task || !runs_) return fail("the request names no task");
  protocol::Start start = *question.task;
  if (const auto* read = std::get_if<protocol::ReadTask>(&question.request))
    return protocol::Reply{NW_TRY(runs_->read_task(start.control.run, *read))};
  const auto* const task = std::get_if<protocol::StartTask>(&question.request);
  if (task == nullptr) return fail("an agent cannot serve that request");
  start.payload = task->payload;
  start.rank = task->rank;
  start.has_input = task->has_input;
  start.submission.spec.directory = replace_all(task->directory, "%", "%%");
  NW_TRY(runs_->start_task(std::move(start)));
  return protocol::Reply{protocol::TaskOutput{}};
}

void Agent::on_welcome(protocol::Welcome welcome) {
  if (const Result<> kept =
          net::check_client_files_are_unedited(net::client_files_directory(settings_.directory));
      !kept)
    log_warning(kept.error().message);
  const Result<> written = net::write_client_files(
      net::client_files_directory(settings_.directory),
      settings_.conf_directory.empty() ? settings_.directory : settings_.conf_directory,
      welcome.cluster_name.empty() ? "nodeward" : welcome.cluster_name,
      std::exchange(welcome.parameters, {}));
  if (!written) log_warning(written.error().message);
  const bool is_same = welcome_ && protocol::encode(*welcome_) == protocol::encode(welcome);
  welcome_ = welcome;
  welcome_->restarts_elims = false;
  if (!is_same) restart_sampler();
}

void Agent::restart_sampler() {
  config_ = settings_.read_nodeward_conf();
  for (const std::string& mistake : config_.mistakes) log_error(mistake);
  for (const std::string& mistake : settings_.mistakes) log_error(mistake);
  const syntax::SiteFiles files{settings_.environment};
  const settings::SiteResources site =
      settings_.conf_directory.empty() ? settings::SiteResources{} : settings::SiteResources::read(files);
  const protocol::Welcome welcome = welcome_.value_or(own_welcome(site));
  const Duration declared = std::clamp<Duration>(welcome.interval.value_or(std::chrono::hours{1}),
                                                 std::chrono::seconds{1}, kUsualInterval);
  runner::Sampler::Plan plan{.measured = welcome.measured,
                             .interval = config_.interval.value_or(declared),
                             .config = config_,
                             .rules = {.site = site,
                                       .environment = settings_.environment,
                                       .silence_limit = config_.silence_limit,
                                       .warn = log_rarely}};
  plan.config.collecting.administrators = site.administrators;
  if (!settings_.links.metrics_file.empty()) plan.config.indices.emplace_back(health::kFaultsIndex);
  // ELIMs that report a shared resource read this variable, as they do under IBM's LIM.
  plan.rules.environment.set("LSF_MASTER", settings_.role == DaemonSettings::Role::dispatcher ? "Y" : "N");
  const std::string programs = files.parameter("LSF_SERVERDIR");
  if (programs.starts_with('/') && (welcome_ || settings_.role == DaemonSettings::Role::monitor))
    plan.elims = elim::find_siblings(programs);
  sampler_.emplace(std::move(plan), [this] { on_sampled(); });
  on_sampled();
}

std::optional<std::vector<bind::Claim>> Agent::live_claims() const {
  Result<std::vector<bind::Claim>> claims =
      ledger_.read(bind::LivenessProbe{}, Clock::now() + kTimeForLedger);
  if (!claims) log_rarely(claims.error().message);
  if (!claims) return std::nullopt;
  return std::move(*claims);
}

void Agent::on_sampled() {
  const std::string& metrics = settings_.links.metrics_file;
  if (!runs_ && metrics.empty()) return;
  const auto claims = live_claims();
  if (claims) claimed_cpus_ = held_by_others(*claims);
  if (runs_ && sampler_) disk_use_.update(runs_->cgroups(), sampler_->disks(), sampler_->last_sample());
  const protocol::Load now = load();
  if (runs_) send_(now);
  if (metrics.empty() || !sampler_) return;
  if (!claims || Clock::now() >= next_audit_) {
    audit_ = claims
                 ? std::optional{bind::audit(*claims, bind::LivenessProbe{}, ledger_.machine().value_or({}))}
                 : std::nullopt;
    next_audit_ = Clock::now() + kSamplesPerAudit * sampler_->interval();
  }
  const Result<> written =
      replace_file(metrics,
                   runner::metrics_text(now, claims, audit_, protocol::time_now()) +
                       runner::node_metrics_text(sampler_->faults(), sampler_->disks().devices()),
                   0644, Sync::no);
  if (!written) log_rarely(written.error().message);
}

void Agent::on_ledger_changed() {
  std::array<char, 65536> events;
  [[maybe_unused]] const ssize_t drained = ::read(ledger_events_.get(), events.data(), events.size());
  ledger_watch_.set_events(0);
  ledger_pause_.set_delay(kBetweenLedgerReads);
  const auto claims = live_claims();
  if (claims && std::exchange(claimed_cpus_, held_by_others(*claims)) != claimed_cpus_) send_(load());
}

}  // namespace nodeward::daemon
