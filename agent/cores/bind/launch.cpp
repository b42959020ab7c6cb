#include "agent/cores/bind/launch.hpp"

#include <unistd.h>

#include "agent/base/text.hpp"
#include "agent/cores/bind/booking.hpp"
#include "agent/cores/bind/kernel_binding.hpp"
#include "agent/cores/bind/lsf_job.hpp"
#include "agent/cores/bind/spawn.hpp"
#include "agent/cores/bind/task_environment.hpp"
#include "agent/lsf/syntax/values.hpp"

namespace nodeward::binding {
namespace {

using resreq::MemoryPolicy;

constexpr Duration kFirstRetry = std::chrono::milliseconds{20};
constexpr Duration kSlowestRetry = std::chrono::milliseconds{250};

class Launch {
 public:
  Launch(const std::vector<std::string>& command, Environment& environment, const Warn& warn)
      : command_(command),
        environment_(environment),
        warn_(warn),
        pins_threads_(syntax::parse_yes_or_no(environment.get("NODEWARD_PIN_THREADS")).value_or(false)) {}

  Result<int> run(const Choices& choices, OnFull on_full) {
    NW_TRY(prepare(choices, on_full));
    if (!choices.spawns) return become_task(intent_.rank);
    return spawn_tasks(static_cast<std::size_t>(intent_.tasks),
                       [&](std::size_t rank) { return become_spawned_task(rank); });
  }

  // False if it runs unbound.
  Result<bool> bind_all_tasks(const Choices& choices) {
    NW_TRY(prepare(choices, OnFull::unbound));
    return booking_ ? bind(*booking_, std::nullopt) : false;
  }

  Result<> bind_to(const affinity::Plan& plan, Rank rank) {
    node_.mask = NW_TRY(cpu_mask_of(0));
    intent_ = {.placed = plan, .launch = command_.front()};
    NW_TRY(claim());
    if (booking_) NW_TRY(bind(*booking_, rank < plan.size() ? rank : std::nullopt));
    return Ok{};
  }

 private:
  Result<> prepare(const Choices& choices, OnFull on_full) {
    on_full_ = on_full;
    pins_threads_ |= choices.pins_threads;
    node_.mask = NW_TRY(cpu_mask_of(0));
    if (environment_.find(kClaimVariable) && open_ledger() && ledger_) {
      node_.enclosure = enclosure_by_variable(environment_, *ledger_, Witness{}, node_.mask);
    }
    auto intent = make_intent(
        choices, {environment_, scheduler_host_name(environment_), node_.mask, node_.enclosure, warn_});
    // A fault in what the job inherited must not lose it; one in -R is its author's to fix.
    if (!intent && (on_full != OnFull::unbound || !choices.requirements.empty())) return intent.error();
    if (!intent) run_unbound(intent.error());
    intent_ = std::move(intent).value_or({.tasks = choices.tasks.value_or(1)});
    return intent_.binds() ? claim() : Ok{};
  }

  Result<> open_ledger() {
    if (!ledger_) ledger_ = NW_TRY(Ledger::open(environment_));
    return Ok{};
  }

  Result<Booking> try_to_book() {
    NW_TRY(open_ledger());
    node_.machine = NW_TRY(ledger_->machine());
    return book(*ledger_, node_, intent_, command_.front());
  }

  Result<> claim() {
    Result<Booking> booked = try_to_book();
    const auto may_pass = [&] { return !booked && booked.error().code == EAGAIN && !intent_.placed; };
    if (on_full_ == OnFull::wait && may_pass()) warn_once(booked.error().message + "; waiting");
    for (Duration pause = kFirstRetry; on_full_ == OnFull::wait && may_pass();
         pause = std::min(2 * pause, kSlowestRetry)) {
      const timespec interval = to_timespec(pause);
      ::nanosleep(&interval, nullptr);
      booked = try_to_book();
    }
    if (booked) {
      booking_ = std::move(*booked);
    } else if (intent_.placed) {
      // The scheduler's word stands; the ledger would only have told others of it.
      warn_once(booked.error().message + "; binding as the scheduler said, without a claim");
      booking_ = {.plan = *intent_.placed};
    } else if (on_full_ == OnFull::unbound) {
      run_unbound(booked.error());
    } else {
      return fail("{}{}", booked.error().message, may_pass() ? " (--on-full wait would wait)" : "");
    }
    return Ok{};
  }

  void run_unbound(const Error& why) {
    warn_("running unbound: " + why.message);
    if (!node_.enclosure) withdraw_binding(environment_);
  }

  int become_spawned_task(std::size_t rank) {
    intent_.rank = rank;
    // Holding its own part keeps that claimed even if the spawning wrapper is killed.
    if (ledger_ && booking_ && !booking_->claim.empty()) {
      if (const Result<> joined = ledger_->join(booking_->claim, {rank, Witness{}.enlist()}); !joined)
        warn_once(joined.error().message);
    }
    environment_.set("NODEWARD_RANK", std::to_string(rank));
    environment_.set("NODEWARD_TASKS", std::to_string(intent_.tasks));
    const Result<int> status = become_task(rank);
    if (!status) warn_(status.error().message);
    return status ? *status : kWrapperFailed;
  }

  Result<int> become_task(Rank rank) {
    if (booking_) NW_TRY(bind(*booking_, rank));
    ::execvpe(command_.front().c_str(), c_strings(command_).data(), c_strings(environment_.entries()).data());
    const Error error = fail_errno("cannot run {}", quote(command_.front()));
    warn_(error.message);
    return error.code == ENOENT ? kNotFound : kCannotExecute;
  }

  // False if it runs unbound.
  Result<bool> bind(const Booking& booking, Rank rank) {
    const bool must_run = on_full_ == OnFull::unbound;
    affinity::TaskPlan task = rank ? booking.plan.at(*rank) : union_of(booking.plan);
    if (const Result<> bound = bind_cpus(task.cpus); !bound) {
      if (!must_run) return bound.error();
      NW_TRY(bind_cpus(node_.mask));  // the kernel may have granted a part
      run_unbound(bound.error());
      return false;
    }
    if (const Result<> bound = bind_memory(task.policy, task.nodes); !bound) {
      if (task.policy == MemoryPolicy::localonly && !must_run) return bound.error();
      warn_once(bound.error().message + "; running without a memory policy");
      task.policy = MemoryPolicy::none;
    }
    export_binding(environment_, task, booking.is_nested);
    // A launcher copies a whole job's variables to its other hosts, where this host's cores mean nothing.
    if (rank || !spans_hosts(environment_)) export_threads(task, !rank && booking.plan.size() > 1);
    environment_.set(kClaimVariable, rank ? formatted("{} {}", booking.claim, *rank) : booking.claim);
    if (!intent_.launcher_seen.empty()) environment_.set(kLauncherVariable, intent_.launcher_seen);
    if (intent_.source == kHostFileVariable)
      environment_.set(kJobHostFileVariable, environment_.get(kHostFileVariable));
    return true;
  }

  void export_threads(const affinity::TaskPlan& task, bool is_several_tasks) {
    const bool by_thread = intent_.request && intent_.request->affinity.unit == resreq::Level::thread;
    // Each process pins its first thread to the first place, so several tasks would crowd onto one core.
    const OpenMpPlaces places =
        is_several_tasks ? OpenMpPlaces::one_for_all : OpenMpPlaces::one_for_each_thread;
    export_openmp(environment_, node_.machine, task, by_thread ? resreq::Level::thread : resreq::Level::core,
                  pins_threads_ ? places : OpenMpPlaces::none);
  }

  // For what every rank on the host would say alike.
  void warn_once(const std::string& message) const {
    if (intent_.rank.value_or(0) == 0) warn_(message);
  }

  const std::vector<std::string>& command_;
  Environment& environment_;
  const Warn& warn_;
  bool pins_threads_;
  OnFull on_full_ = OnFull::fail;
  std::optional<Ledger> ledger_;
  Node node_;
  Intent intent_;
  std::optional<Booking> booking_;
};

}  // namespace

Result<int> launch(const std::vector<std::string>& command, const Choices& choices, OnFull on_full,
                   Environment environment, const Warn& warn) {
  return Launch{command, environment, warn}.run(choices, on_full);
}

Result<bool> bind_for_job_shell(const Choices& choices, Environment& environment, const Warn& warn) {
  const std::vector<std::string> name{"sh"};
  return Launch{name, environment, warn}.bind_all_tasks(choices);
}

Result<> bind_as_job(const std::string& job, const affinity::Plan& plan, Rank rank, Environment& environment,
                     const Warn& warn) {
  const std::vector<std::string> name{formatted("{}{}", kJobClaimPrefix, job)};
  return Launch{name, environment, warn}.bind_to(plan, rank);
}

}  // namespace nodeward::binding
