#include "agent/ops/maintenance/controller.hpp"

#include <map>
#include <thread>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/ops/maintenance/errand.hpp"

namespace nodeward::maintenance {
namespace {

constexpr std::chrono::milliseconds kShortestPause{20};
// Withdrawn jobs take a moment to end, but a scheduler that keeps them must not keep us.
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

class Controller {
 public:
  Controller(const Store& store, const Plan& plan, const Warn& log)
      : store_(store),
        log_(log),
        id_(plan.id),
        tag_(plan.tag()),
        longest_pause_(from_seconds(plan.settings.poll_seconds)),
        scheduler_(schedulers::make_scheduler(plan.scheduler, plan.access())),
        staleness_(scheduler_->staleness()),
        machine_(longest_pause_) {}

  // Returns the store's lock, so that nobody can resume the rollout and count on us as we leave.
  Result<Fd> run() {
    for (;;) {
      await_fresh_answers();
      collect_replies();
      await_fresh_answers();
      const TimePoint asked = Clock::now();
      const Result<schedulers::Survey> survey = scheduler_->survey(tag_);
      const Duration cost = Clock::now() - asked;
      std::optional<Fd> lock = NW_TRY(store_.lock());
      Rollout rollout = NW_TRY(store_.load());
      if (rollout.plan.id != id_) return *std::move(lock);
      const std::vector<Action> actions = decide(rollout, survey);
      NW_TRY(store_.save(rollout));
      const Duration quiet = Clock::now() - last_change_;
      if (rollout.is_settled() && ((survey && actions.empty()) || quiet > kTidyingLimit + 2 * staleness_))
        return *std::move(lock);
      lock.reset();

      for (const Action& action : actions) take(action, rollout);
      if (!actions.empty()) last_action_ = Clock::now();
      // Quick while things move, and light on the scheduler while they do not, or if it is slow to answer.
      std::this_thread::sleep_for(
          std::min<Duration>(kShortestPause + std::max(quiet / 4, 2 * cost), longest_pause_));
    }
  }

 private:
  struct Awaited {
    std::unique_ptr<schedulers::Errand> errand;
    Step step;
    TimePoint limit;
    std::string log_path;
    std::string host;
    std::string recall_program;
  };

  // An older answer could show a running errand as pending, a closed host as open, or a busy one as empty.
  void await_fresh_answers() const { std::this_thread::sleep_until(last_action_ + staleness_); }

  std::vector<Action> decide(Rollout& rollout, const Result<schedulers::Survey>& survey) {
    const std::string trouble = survey || rollout.is_settled() ? "" : survey.error().message;
    if (!trouble.empty() && trouble != rollout.trouble) log_(trouble);
    rollout.trouble = trouble;
    if (!survey) return {};
    const std::vector<Progress> before = rollout.hosts;
    std::vector<Action> actions =
        machine_.advance(rollout, *survey, std::exchange(outcomes_, {}), {Clock::now(), unix_time_now()});
    for (std::size_t place = 0; place < before.size(); ++place) {
      const Progress& host = rollout.hosts[place];
      if (host.step == before[place].step) continue;
      log_(formatted("{}: {} {}", host.host, to_string(host.step), printable(host.detail)));
      last_change_ = Clock::now();
      awaited_.erase(place);
    }
    return actions;
  }

  void collect_replies() {
    std::erase_if(awaited_, [&](const auto& entry) {
      const auto& [place, awaited] = entry;
      std::optional<schedulers::Reply> reply = awaited.errand->poll();
      if (!reply && Clock::now() < awaited.limit) return false;
      const Finding finding = learn_from(awaited, reply.value_or(schedulers::Reply{.output = "no reply"}));
      // The site's own commands may have opened or closed the host.
      if (awaited.step == Step::script || awaited.step == Step::checking) last_action_ = Clock::now();
      if (!finding.log.empty()) {
        if (const auto saved = write_file(awaited.log_path, finding.log, 0600); !saved)
          log_(saved.error().message);
      }
      outcomes_.push_back({Action::Kind::errand, place, awaited.step, finding.verdict, finding.detail});
      return true;
    });
  }

  // Where the host could not write its answer into our directory, the copy that it keeps is fetched.
  Finding learn_from(const Awaited& awaited, schedulers::Reply reply) {
    const Finding finding = read_reply(awaited.step, reply);
    if (!reply.output.empty() || !is_worth_fetching(awaited.step, finding.verdict)) return finding;
    const Result<schedulers::Exit> copy = scheduler_->run_now(awaited.host, awaited.recall_program);
    if (copy && copy->status == 0) reply.output = copy->output;
    return read_reply(awaited.step, reply);
  }

  void take(const Action& action, const Rollout& rollout) {
    const Progress& host = rollout.hosts[action.host];
    const schedulers::Target target{host.host, tag_, rollout.plan.terms.queue};
    const Result<> taken = [&]() -> Result<> {
      switch (action.kind) {
        case Action::Kind::close:
          return scheduler_->close(target, action.text);
        case Action::Kind::open:
          return scheduler_->open(target);
        case Action::Kind::withdraw:
          return scheduler_->withdraw(action.text);
        case Action::Kind::hold:
          last_change_ = Clock::now();
          return scheduler_->hold(target, action.slots, hold_time(staleness_));
        default:
          return send_errand(action.host, target, rollout);
      }
    }();
    if (taken) return;
    const bool may_pass = taken.error().code == EAGAIN && action.kind != Action::Kind::errand;
    outcomes_.push_back({action.kind, action.host, host.step,
                         may_pass ? Verdict::not_yet : Verdict::no_answer, taken.error().message});
  }

  Result<> send_errand(std::size_t place, const schedulers::Target& target, const Rollout& rollout) {
    const Plan& plan = rollout.plan;
    const Progress& host = rollout.hosts[place];
    Cargo cargo{.source = host.step == Step::waiting ? plan.payload.stage_path : ""};
    if (host.step == Step::staging) {
      cargo = {NW_TRY(read_file(store_.script_path(plan))), plan.payload.stage_path};
      if (plan.terms.delivers_files && !cargo.source.empty())
        cargo.source = NW_TRY(scheduler_->deliver(target, store_.archive_path(plan)));
    }
    const std::string log_path = store_.log_path(plan, host.host);
    auto errand = NW_TRY(scheduler_->send(target, write_errand(plan, host, cargo), log_path + ".reply"));
    awaited_[place] = {
        std::move(errand), host.step, Clock::now() + errand_patience(plan, host.step) + staleness_,
        log_path,          host.host, write_recall_program(plan, host)};
    return Ok{};
  }

  const Store& store_;
  const Warn& log_;
  std::string id_;
  std::string tag_;
  Duration longest_pause_;
  std::unique_ptr<schedulers::Scheduler> scheduler_;
  Duration staleness_;
  Machine machine_;
  std::map<std::size_t, Awaited> awaited_;
  std::vector<Outcome> outcomes_;
  TimePoint last_change_ = Clock::now();
  TimePoint last_action_ = Clock::now();  // `start`, or a controller that died, may just have acted
};

}  // namespace

Result<> control(const Store& store, const Warn& log) {
  if (!store.has_rollout()) return Ok{};
  std::optional<Fd> office = NW_TRY(store.become_controller());
  for (Rollout rollout = NW_TRY(store.load()); office;) {
    const Fd lock = NW_TRY(Controller{store, rollout.plan, log}.run());
    const std::string finished = rollout.plan.id;
    rollout = NW_TRY(store.load());
    if (rollout.plan.id == finished) office.reset();
  }
  return Ok{};
}

Result<> ensure_controller(const Store& store, const Environment& environment) {
  if (store.has_controller()) return Ok{};
  Environment handed = schedulers::scheduler_environment(environment);
  handed.set("MAINTAIN_DIR", store.directory());
  const auto process = NW_TRY(schedulers::Process::start({own_program(), "maintain", "run"}, handed));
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
