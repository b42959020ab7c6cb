#include "agent/ops/maintenance/controller.hpp"

#include <map>
#include <thread>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/lsf/config/window.hpp"
#include "agent/ops/maintenance/notices.hpp"
#include "agent/ops/maintenance/remote_step.hpp"

namespace nodeward::maintenance {
namespace {

constexpr std::chrono::milliseconds kShortestPause{20};
// Withdrawn jobs take a moment to end. The controller waits this long for them, and then exits anyway.
constexpr std::chrono::seconds kTidyingLimit{30};

bool is_worth_fetching(Step step, Verdict verdict) {
  return verdict == Verdict::failed || verdict == Verdict::interrupted ||
         (step == Step::checking && verdict == Verdict::not_yet);
}

// Once an upgrade has replaced the file, the kernel adds a word to its name. The new program reads our
// record.
std::string own_program() {
  constexpr std::string_view kReplaced = " (deleted)";
  std::string path = read_link("/proc/self/exe").value_or("nodeward");
  if (path.ends_with(kReplaced)) path.resize(path.size() - kReplaced.size());
  return path;
}

std::unique_ptr<backends::Scheduler> make_scheduler(const RolloutPlan& plan, const Warn& log) {
  backends::Access access = plan.access();
  access.warn = log;
  return backends::make_scheduler(plan.scheduler, access);
}

class Controller {
 public:
  Controller(const RolloutStore& store, const RolloutPlan& plan, const Warn& log)
      : store_(store),
        log_(log),
        id_(plan.id),
        tag_(plan.tag()),
        longest_pause_(from_seconds(plan.settings.poll_seconds)),
        scheduler_(make_scheduler(plan, log)),
        staleness_(scheduler_->staleness()),
        machine_(longest_pause_),
        board_(plan) {}

  // Returns holding the store's lock, so that nobody can resume the rollout and rely on this controller while
  // it exits.
  Result<Fd> run() {
    for (;;) {
      await_fresh_answers();
      collect_replies();
      await_fresh_answers();
      const TimePoint asked = Clock::now();
      const Result<backends::Survey> survey = scheduler_->survey(tag_);
      const Duration cost = Clock::now() - asked;
      std::optional<Fd> lock = NW_TRY(store_.lock());
      Rollout rollout = NW_TRY(store_.load());
      if (rollout.plan.id != id_) return *std::move(lock);
      const std::vector<Action> actions = decide(rollout, survey);
      NW_TRY(store_.save(rollout));
      const Duration quiet = Clock::now() - last_change_;
      if (rollout.is_settled() && ((survey && actions.empty()) || quiet > kTidyingLimit + 2 * staleness_)) {
        post(rollout);
        return *std::move(lock);
      }
      lock.reset();

      const Duration awake_for = survey ? keep_awake(rollout) : Duration::max();
      for (const Action& action : actions) take(action, rollout);
      if (!actions.empty()) last_action_ = Clock::now();
      post(rollout);
      // Quick while things move, and light on the scheduler while they do not, or if it is slow to answer.
      std::this_thread::sleep_for(
          std::min<Duration>({kShortestPause + std::max(quiet / 4, 2 * cost), longest_pause_, awake_for}));
    }
  }

 private:
  struct Awaited {
    std::unique_ptr<backends::RemoteStep> remote_step;
    Step step;
    TimePoint limit;
    std::string log_path;
    std::string host;
    std::string recall_program;
    std::optional<Verdict> usual;
  };

  // An older answer could show a running remote step as pending, a closed host as open, or a busy one as
  // empty.
  void await_fresh_answers() const { std::this_thread::sleep_until(last_action_ + staleness_); }

  std::vector<Action> decide(Rollout& rollout, const Result<backends::Survey>& survey) {
    const std::string trouble = survey || rollout.is_settled() ? "" : survey.error().message;
    if (!trouble.empty() && trouble != rollout.trouble) log_(trouble);
    rollout.trouble = trouble;
    if (!survey) return {};
    const std::vector<HostProgress> before = rollout.hosts;
    std::vector<Action> actions =
        machine_.advance(rollout, *survey, std::exchange(outcomes_, {}),
                         {Clock::now(), unix_time_now(), config::week_minute_at(unix_time_now())});
    for (std::size_t position = 0; position < before.size(); ++position) {
      const HostProgress& host = rollout.hosts[position];
      if (host.step == before[position].step) continue;
      log_(formatted("{}: {} {}", host.host, to_string(host.step), printable(host.detail)));
      last_change_ = Clock::now();
      awaited_.erase(position);
    }
    return actions;
  }

  void post(const Rollout& rollout) {
    if (const Result<> posted = board_.post(rollout); !posted && !std::exchange(has_failed_to_post_, true))
      log_(posted.error().message + "; on other hosts, status shows only what the scheduler knows");
  }

  Duration keep_awake(const Rollout& rollout) {
    std::vector<std::string> hosts;
    for (const HostProgress& host : rollout.hosts) {
      if (is_out(host.step)) hosts.push_back(host.host);
    }
    return scheduler_->keep_awake(tag_, hosts);
  }

  void collect_replies() {
    std::erase_if(awaited_, [&](const auto& entry) {
      const auto& [position, awaited] = entry;
      std::optional<backends::RemoteReply> reply = awaited.remote_step->poll();
      if (!reply && Clock::now() < awaited.limit) return false;
      const StepResult finding =
          learn_from(awaited, reply.value_or(backends::RemoteReply{.output = "no reply"}));
      // The site's own commands may have opened or closed the host.
      if (awaited.step == Step::script || awaited.step == Step::checking) last_action_ = Clock::now();
      if (!finding.log.empty()) {
        if (const auto saved = write_file(awaited.log_path, finding.log, 0600); !saved)
          log_(saved.error().message);
      }
      outcomes_.push_back(
          {Action::Kind::remote_step, position, awaited.step, finding.verdict, finding.detail});
      return true;
    });
  }

  // Where the host could not write its answer into our directory, the copy that it keeps is fetched.
  StepResult learn_from(const Awaited& awaited, backends::RemoteReply reply) {
    reply = with_plain_status(reply, awaited.usual);
    StepResult finding = read_reply(awaited.step, reply);
    if (!reply.output.empty() || !is_worth_fetching(awaited.step, finding.verdict)) return finding;
    const Result<ProgramResult> copy = scheduler_->run_now(awaited.host, awaited.recall_program);
    if (copy && copy->status == 0) reply.output = copy->output;
    return read_reply(awaited.step, reply);
  }

  void take(const Action& action, const Rollout& rollout) {
    const HostProgress& host = rollout.hosts[action.host];
    const backends::Target target{host.host, tag_, rollout.plan.terms.queue};
    const Result<> taken = [&]() -> Result<> {
      switch (action.kind) {
        case Action::Kind::close:
          return host.step == Step::failed ? scheduler_->close_anew(target, action.slots, action.text)
                                           : scheduler_->close(target, action.text);
        case Action::Kind::open:
          return scheduler_->open(target);
        case Action::Kind::withdraw:
          return scheduler_->withdraw(action.text);
        case Action::Kind::hold:
          last_change_ = Clock::now();
          return scheduler_->hold(target, action.slots, hold_time(staleness_));
        default:
          return send_remote_step(action, target, rollout);
      }
    }();
    if (taken) return;
    if (host.step == Step::failed) log_(formatted("{}: {}", host.host, taken.error().message));
    const bool may_pass = taken.error().code == EAGAIN && action.kind != Action::Kind::remote_step;
    outcomes_.push_back({action.kind, action.host, host.step,
                         may_pass ? Verdict::not_yet : Verdict::no_answer, taken.error().message});
  }

  Result<> send_remote_step(const Action& action, const backends::Target& target, const Rollout& rollout) {
    const RolloutPlan& plan = rollout.plan;
    const HostProgress& host = rollout.hosts[action.host];
    const std::optional<Verdict> usual = usual_verdict(plan, host.step, action.is_repeat);
    StagedFiles staged{.source = host.step == Step::waiting ? plan.payload.stage_path : ""};
    if (host.step == Step::staging) {
      staged = {NW_TRY(read_file(store_.script_path(plan))), plan.payload.stage_path};
      if (plan.terms.delivers_files && !staged.source.empty())
        staged.source = NW_TRY(scheduler_->deliver(target, store_.archive_path(plan)));
    }
    const std::string log_path = store_.log_path(plan, host.host);
    auto remote_step =
        NW_TRY(scheduler_->send(target, write_remote_step(plan, host, staged, usual), log_path + ".reply"));
    awaited_[action.host] = {std::move(remote_step),
                             host.step,
                             Clock::now() + reply_time_limit(plan, host.step) + staleness_,
                             log_path,
                             host.host,
                             write_recall_program(plan, host),
                             usual};
    return Ok{};
  }

  const RolloutStore& store_;
  const Warn& log_;
  std::string id_;
  std::string tag_;
  Duration longest_pause_;
  std::unique_ptr<backends::Scheduler> scheduler_;
  Duration staleness_;
  StateMachine machine_;
  NoticeBoard board_;
  std::map<std::size_t, Awaited> awaited_;
  std::vector<Outcome> outcomes_;
  bool has_failed_to_post_ = false;
  TimePoint last_change_ = Clock::now();
  TimePoint last_action_ = Clock::now();  // `start`, or a controller that died, may just have acted
};

}  // namespace

Result<> control(const RolloutStore& store, const Warn& log) {
  if (!store.has_rollout()) return Ok{};
  std::optional<Fd> controller_lock = NW_TRY(store.become_controller());
  for (Rollout rollout = NW_TRY(store.load()); controller_lock;) {
    const Fd lock = NW_TRY(Controller{store, rollout.plan, log}.run());
    const std::string finished = rollout.plan.id;
    rollout = NW_TRY(store.load());
    if (rollout.plan.id == finished) controller_lock.reset();
  }
  return Ok{};
}

Result<> ensure_controller(const RolloutStore& store, const Environment& environment) {
  if (store.has_controller()) return Ok{};
  Environment handed = backends::scheduler_environment(environment);
  handed.set("MAINTAIN_DIR", store.directory());
  const auto process = NW_TRY(BackgroundProgram::start({own_program(), "maintain", "run"}, handed));
  while (!store.has_controller()) {
    if (const auto exit = NW_TRY(process->poll())) {
      if (exit->status == 0) return Ok{};
      return fail("the controller has stopped: {}", exit->complaint());
    }
    std::this_thread::sleep_for(kShortestPause);
  }
  process->release();
  return Ok{};
}

}  // namespace nodeward::maintenance
