#include "agent/batch/service/agent.hpp"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <array>

#include "agent/base/files.hpp"
#include "agent/base/options.hpp"
#include "agent/base/text.hpp"
#include "agent/batch/net/client_files.hpp"
#include "agent/cores/bind/job_gpus.hpp"
#include "agent/cores/bind/kernel_binding.hpp"
#include "agent/cores/bind/launch.hpp"
#include "agent/cores/planner/machine_text.hpp"
#include "agent/node/log.hpp"
#include "collectors/host_load.hpp"

namespace nodeward::service {
namespace {

constexpr Duration kBetweenLedgerReads = std::chrono::milliseconds{200};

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
  for (const std::string& doubt : found.doubts) node::log_rarely(doubt);
  std::vector<protocol::Gpu> gpus;
  for (std::size_t at = 0; at < found.gpus.size(); ++at) {
    // Parts of one GPU are not handed out apart.
    if (std::ranges::count(gpus, found.gpus[at].address, &protocol::Gpu::address) == 0)
      gpus.push_back({found.gpus[at].address, found.selectors[at], found.gpus[at].vendor});
  }
  return gpus;
}

}  // namespace

Result<std::unique_ptr<Agent>> Agent::open(const DaemonSettings& settings, node::Node& node,
                                           rlim_t jobs_descriptor_limit, Send send) {
  auto agent = std::make_unique<Agent>(settings, node, std::move(send));
  NW_TRY(agent->prepare_for_jobs(jobs_descriptor_limit));
  return agent;
}

Result<> Agent::prepare_for_jobs(rlim_t descriptor_limit) {
  const runner::Spool spool{settings_.directory};
  facts_.release = version();
  facts_.spool_id = NW_TRY(spool.prepare());
  facts_.boot_id = trim(NW_TRY(read_file(settings_.links.boot_id_file)));
  if (!settings_.is_shared) facts_.only_user = ::geteuid();
  runs_ = std::make_unique<runner::Runs>(
      spool,
      runner::HostJobSettings{facts_.boot_id, facts_.only_user, "", settings_.job_variables,
                              settings_.job_defaults},
      descriptor_limit,
      runner::Runs::Listener{[this](const protocol::RunReport& report) { send_(report); }, node::log_warning,
                             node::log_notice});
  NW_TRY(runs_->adopt());
  node_.set_listener({[this](const node::Node::Claims& claims) {
                        note_claimed_cpus(claims);
                        send_(load());
                      },
                      [this] { return !runs_->cgroups().empty() && !runs_->reports().empty(); }});

  ledger_events_ = Fd{::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
  // If the ledger cannot be watched, other launches' claims are still read at each sample.
  if (::inotify_add_watch(ledger_events_.get(), node_.ledger().path().c_str(), IN_CLOSE_WRITE) < 0)
    return Ok{};
  ledger_watch_ = node::Source::watch(ledger_events_.get(), EPOLLIN, [this] { on_ledger_changed(); });
  ledger_pause_ = node::Source::timer([this] { ledger_watch_.set_events(EPOLLIN); });
  return Ok{};
}

protocol::Hello Agent::hello() {
  collectors::CollectorSet collectors{{}, node::log_rarely};
  const auto& host = collectors.use<collectors::HostLoad>();
  collectors.collect("", Clock::now());
  facts_.numbers = {host.sizes().begin(), host.sizes().end()};
  facts_.allowed_cpus = bind::cpu_mask_of(0).value_or({});
  facts_.numbers.emplace_back("ncpus", static_cast<double>(facts_.allowed_cpus.ids().size()));
  Result<planner::Machine> machine = node_.ledger().machine();
  facts_.gpus = machine ? std::optional{gpus_for_jobs(*machine, settings_.environment)} : std::nullopt;
  if (!machine) node::log_rarely("this host can serve no affinity[]: " + machine.error().message);
  facts_.machine = machine ? planner::encode_machine(*machine, "") : "";
  facts_.allowed_nodes = bind::allowed_nodes().value_or(machine ? machine->node_ids() : IdSet{});
  note_claimed_cpus(node_.live_claims());
  return {settings_.host, facts_, load(), process_};
}

protocol::Load Agent::load() const {
  node::Load own = node_.load();
  protocol::Load load{{own.numbers.begin(), own.numbers.end()},
                      std::move(own.texts),
                      claimed_cpus_,
                      runs_->reports(),
                      own.faults.has_value()};
  for (const health::Finding& fault : own.faults.value_or(std::vector<health::Finding>{}))
    load.faults.push_back(fault.text());
  for (protocol::RunReport& report : load.runs) {
    const jobs::DiskUse use = node_.counted_disk_use(to_string(report.run.job));
    if (!report.end)
      report.usage.add({.disk_busy_percent = use.disk_busy_percent,
                        .ssd_busy_percent = use.ssd_busy_percent,
                        .disk_mb_per_second = use.mb_per_second});
  }
  return load;
}

void Agent::receive(const protocol::Message& message) {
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
  if (!question.task) return fail("the request names no task");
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
    node::log_warning(kept.error().message);
  const Result<> written = net::write_client_files(
      net::client_files_directory(settings_.directory),
      settings_.conf_directory.empty() ? settings_.directory : settings_.conf_directory,
      welcome.cluster_name.empty() ? "nodeward" : welcome.cluster_name,
      std::exchange(welcome.parameters, {}));
  if (!written) node::log_warning(written.error().message);
  const bool restarts_elims = std::exchange(welcome.restarts_elims, false);
  if (std::exchange(last_welcome_, protocol::encode(welcome)) == protocol::encode(welcome) && !restarts_elims)
    return;
  node::Orders orders{.interval = welcome.interval,
                      .is_master = settings_.role == DaemonSettings::Role::dispatcher};
  for (const protocol::ResourceView& each : welcome.measured)
    orders.measured[each.name] = each.type == syntax::ResourceType::string;
  node_.restart(std::move(orders));
}

// Those of the launches that belong to none of our jobs.
bool Agent::note_claimed_cpus(const node::Node::Claims& claims) {
  if (!claims) return false;
  IdSet held;
  for (const bind::Claim& claim : *claims) {
    if (claim.within.empty() && !claim.launch.starts_with(bind::kJobClaimPrefix)) held |= claim.held_cpus();
  }
  return std::exchange(claimed_cpus_, held) != held;
}

void Agent::on_ledger_changed() {
  std::array<char, 65536> events;
  [[maybe_unused]] const ssize_t drained = ::read(ledger_events_.get(), events.data(), events.size());
  ledger_watch_.set_events(0);
  ledger_pause_.set_delay(kBetweenLedgerReads);
  if (note_claimed_cpus(node_.live_claims())) send_(load());
}

}  // namespace nodeward::service
