#include "agent/cores/bind/launch.hpp"

#include <unistd.h>

#include "agent/base/text.hpp"
#include "agent/cores/bind/claim_cores.hpp"
#include "agent/cores/bind/kernel_binding.hpp"
#include "agent/cores/bind/lsf_job.hpp"
#include "agent/cores/bind/spawn.hpp"
#include "agent/cores/bind/task_environment.hpp"
#include "agent/lsf/syntax/values.hpp"

namespace nodeward::bind {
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

  Result<int> run(const BindOptions& choices, OnFull on_full) {
    NW_TRY(prepare(choices, on_full));
    if (!choices.spawns) return become_task(bind_request_.rank);
    return spawn_tasks(static_cast<std::size_t>(bind_request_.tasks),
                       [&](std::size_t rank) { return become_spawned_task(rank); });
  }

  // False if it runs unbound.
  Result<bool> bind_all_tasks(const BindOptions& choices) {
    NW_TRY(prepare(choices, OnFull::unbound));
    return cores_ ? bind(*cores_, std::nullopt) : false;
  }

  Result<> bind_to(const planner::Plan& plan, Rank rank) {
    node_.mask = NW_TRY(cpu_mask_of(0));
    bind_request_ = {.placed = plan, .launch = command_.front()};
    NW_TRY(claim());
    if (cores_) NW_TRY(bind(*cores_, rank < plan.size() ? rank : std::nullopt));
    return Ok{};
  }

 private:
  Result<> prepare(const BindOptions& choices, OnFull on_full) {
    on_full_ = on_full;
    pins_threads_ |= choices.pins_threads;
    node_.mask = NW_TRY(cpu_mask_of(0));
    if (environment_.find(kClaimVariable) && open_ledger() && ledger_) {
      const LivenessProbe probe;
      LedgerView view{*ledger_, probe};
      node_.outer_claim = outer_claim_by_variable(environment_, view, node_.mask);
    }
    auto bind_request = make_bind_request(
        choices, {environment_, scheduler_host_name(environment_), node_.mask, node_.outer_claim, warn_});
    // A mistake in what the job inherited must not stop the job. A mistake in -R is an error, because its
    // author can fix it.
    if (!bind_request && (on_full != OnFull::unbound || !choices.requirements.empty()))
      return bind_request.error();
    if (!bind_request) run_unbound(bind_request.error());
    bind_request_ = std::move(bind_request).value_or({.tasks = choices.tasks.value_or(1)});
    return bind_request_.binds() ? claim() : Ok{};
  }

  Result<> open_ledger() {
    if (!ledger_) ledger_ = NW_TRY(Ledger::open(environment_));
    return Ok{};
  }

  Result<ClaimedCores> try_to_claim() {
    NW_TRY(open_ledger());
    if (node_.machine.cpus.empty()) {
      node_.machine = NW_TRY(ledger_->machine(bind_request_.launch));
      const Result<> found = find_locality(bind_request_, node_.machine, true, environment_,
                                           [&](std::string_view text) { warn_once(std::string{text}); });
      is_locality_refused_ = !found;
      NW_TRY(found);
    }
    if (!bind_request_.binds()) return ClaimedCores{};
    return claim_cores(*ledger_, node_, bind_request_, command_.front());
  }

  Result<> claim() {
    Result<ClaimedCores> claimed = try_to_claim();
    const auto may_pass = [&] { return !claimed && claimed.error().code == EAGAIN && !bind_request_.placed; };
    if (on_full_ == OnFull::wait && may_pass()) warn_once(claimed.error().message + "; waiting");
    for (Duration pause = kFirstRetry; on_full_ == OnFull::wait && may_pass();
         pause = std::min(2 * pause, kSlowestRetry)) {
      const timespec interval = to_timespec(pause);
      ::nanosleep(&interval, nullptr);
      claimed = try_to_claim();
    }
    if (claimed) {
      if (bind_request_.binds()) cores_ = std::move(*claimed);
    } else if (bind_request_.placed && (on_full_ == OnFull::unbound || !is_locality_refused_)) {
      // The scheduler's placement is still used. The ledger would only have told other launches of it.
      warn_once(claimed.error().message + "; binding as the scheduler said, without a claim");
      cores_ = {.plan = *bind_request_.placed};
    } else if (on_full_ == OnFull::unbound) {
      run_unbound(claimed.error());
    } else {
      return fail("{}{}", claimed.error().message, may_pass() ? " (--on-full wait would wait)" : "");
    }
    return Ok{};
  }

  void run_unbound(const Error& why) {
    warn_("running unbound: " + why.message);
    if (!node_.outer_claim) withdraw_binding(environment_);
  }

  int become_spawned_task(std::size_t rank) {
    bind_request_.rank = rank;
    // The task holds its own part, so that the part stays claimed even if the spawning wrapper is killed.
    const bool has_claim = ledger_ && cores_ && !cores_->claim.empty();
    if (const Result<> held = has_claim ? hold_part(*ledger_, node_, bind_request_, cores_->claim) : Ok{};
        !held && !bind_request_.placed) {
      if (on_full_ != OnFull::unbound) {
        warn_(held.error().message);
        return kWrapperFailed;
      }
      run_unbound(held.error());
      cores_.reset();
    }
    environment_.set("NODEWARD_RANK", std::to_string(rank));
    environment_.set("NODEWARD_TASKS", std::to_string(bind_request_.tasks));
    const Result<int> status = become_task(rank);
    if (!status) warn_(status.error().message);
    return status ? *status : kWrapperFailed;
  }

  Result<int> become_task(Rank rank) {
    if (cores_) NW_TRY(bind(*cores_, rank));
    ::execvpe(command_.front().c_str(), c_strings(command_).data(), c_strings(environment_.entries()).data());
    const Error error = fail_errno("cannot run {}", quote(command_.front()));
    warn_(error.message);
    return error.code == ENOENT ? kNotFound : kCannotExecute;
  }

  // False if it runs unbound.
  Result<bool> bind(const ClaimedCores& cores, Rank rank) {
    const bool must_run = on_full_ == OnFull::unbound;
    planner::TaskPlan task = rank ? cores.plan.at(*rank) : union_of(cores.plan);
    if (const Result<> near =
            bind_request_.locality.check(node_.machine, cores.plan, rank, bind_request_.unit(), warn_);
        !near) {
      if (!must_run) return near.error();
      warn_(near.error().message);
    }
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
    export_binding(environment_, task, cores.is_nested);
    // A launcher copies a whole job's variables to its other hosts, where this host's cores mean nothing.
    if (rank || !spans_hosts(environment_)) {
      export_threads(task, !rank && cores.plan.size() > 1);
      bind_request_.locality.tell(environment_, node_.machine, cores.plan, cores.plan.size() == 1 ? 0 : rank);
    }
    environment_.set(kClaimVariable, rank ? formatted("{} {}", cores.claim, *rank) : cores.claim);
    if (!bind_request_.launcher_seen.empty())
      environment_.set(kLauncherVariable, bind_request_.launcher_seen);
    if (bind_request_.source == kHostFileVariable)
      environment_.set(kJobHostFileVariable, environment_.get(kHostFileVariable));
    return true;
  }

  void export_threads(const planner::TaskPlan& task, bool is_several_tasks) {
    const bool by_thread = bind_request_.unit() == resreq::Level::thread;
    export_openmp(environment_, node_.machine, task, by_thread ? resreq::Level::thread : resreq::Level::core,
                  {.is_several_tasks = is_several_tasks, .pins_threads = pins_threads_});
  }

  // For a warning that every rank on the host would give.
  void warn_once(const std::string& message) const {
    if (bind_request_.rank.value_or(0) == 0) warn_(message);
  }

  const std::vector<std::string>& command_;
  Environment& environment_;
  const Warn& warn_;
  bool pins_threads_;
  bool is_locality_refused_ = false;
  OnFull on_full_ = OnFull::fail;
  std::optional<Ledger> ledger_;
  LocalNode node_;
  BindRequest bind_request_;
  std::optional<ClaimedCores> cores_;
};

}  // namespace

Result<int> launch(const std::vector<std::string>& command, const BindOptions& choices, OnFull on_full,
                   Environment environment, const Warn& warn) {
  return Launch{command, environment, warn}.run(choices, on_full);
}

Result<bool> bind_for_job_shell(const BindOptions& choices, Environment& environment, const Warn& warn) {
  const std::vector<std::string> name{"sh"};
  return Launch{name, environment, warn}.bind_all_tasks(choices);
}

Result<> bind_as_job(const std::string& job, const planner::Plan& plan, Rank rank, Environment& environment,
                     const Warn& warn) {
  const std::vector<std::string> name{formatted("{}{}", kJobClaimPrefix, job)};
  return Launch{name, environment, warn}.bind_to(plan, rank);
}

}  // namespace nodeward::bind
