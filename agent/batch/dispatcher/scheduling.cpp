#include "agent/batch/dispatcher/scheduling.hpp"

#include <climits>

#include "agent/base/text.hpp"
#include "agent/batch/dispatcher/admission.hpp"
#include "agent/batch/dispatcher/runs.hpp"

namespace nodeward::dispatcher {
namespace {

using placement::Placement;
using placement::Request;

// Slots are held back for at most this many jobs. One is enough to end starvation; the others only get their
// turn sooner.
constexpr int kMaxHolders = 16;

// A request has an entry for each host. So with very many request classes, it is made anew for each try.
constexpr std::size_t kMaxCachedHostEntries = 1'000'000;

bool is_wide(const Request& request) {
  const auto& affinity = request.requirement.affinity;
  const auto& units = request.requirement.compute_units;
  return request.min_slots > 1 || request.is_exclusive || (units && units->exclusive) ||
         (affinity && (affinity->units_per_group * std::int64_t{affinity->groups} > 1 ||
                       affinity->exclusive || affinity->unit > resreq::Level::core));
}

// One step of a pass. What must last until the next step is in the Core.
class Pass {
 public:
  explicit Pass(Core& core)
      : core_(core), hosts_(core.hosts), turns_(core.turns), is_full_(!has_free_slot()) {}

  // False if the time ran out.
  bool run(const HasTime& has_time) {
    if (turns_.empty()) gather_turns();
    while (!turns_.empty()) {
      const Turn turn = turns_.top();
      turns_.pop();
      if (turn.kind == Turn::Kind::resumption) {
        resume(turn);
      } else if (!is_full_ || may_preempt_from(turn.priority)) {
        serve(turn);
        if (turn.kind == Turn::Kind::walk_of_queue) walk_on(turn.queue, turn.place);
      }
      if (!has_time()) return false;
    }
    return true;
  }

 private:
  // Adds the turn of the class that this job is in, or was in.
  void add_class_of(const JobId& job) {
    const JobArray* const array = core_.jobs.array(job.number);
    if (array == nullptr) return;
    const auto found = core_.jobs.classes.find(array->request_class);
    if (found == core_.jobs.classes.end()) return;
    const JobId first = *found->second.jobs.begin();
    turns_.push({.priority = core_.priority_of(first), .place = {-array->submission.rank, first}});
  }

  void walk_on(const std::string& queue, const PlaceInLine& after) {
    const auto its = core_.jobs.queues().find(queue);
    if (its == core_.jobs.queues().end()) return;
    const auto next = its->second.class_heads.upper_bound(after);
    if (next != its->second.class_heads.end())
      turns_.push({core_.priority_of(next->job), Turn::Kind::walk_of_queue, *next, queue});
  }

  [[nodiscard]] bool has_free_slot() const {
    for (std::size_t host = 0; host < hosts_.size(); ++host) {
      if (hosts_.unheld(host).free > 0 && hosts_.unheld(host).status == placement::HostStatus::ok)
        return true;
    }
    return false;
  }

  // Whether a job of this priority or a lower one could start on a full cluster.
  [[nodiscard]] bool may_preempt_from(int priority) const {
    return std::ranges::any_of(core_.cluster.queues, [&](const config::Queue& queue) {
      return !queue.preempts.empty() && queue.priority <= priority;
    });
  }

  // If nothing has been freed, only new request classes are tried. All are tried if a new one outranks a job
  // for which something is held back.
  void gather_turns() {
    constexpr std::size_t kMaxNewClasses = 1000;
    const std::vector<JobId> new_heads = std::exchange(core_.jobs.new_class_heads, {});
    if (!std::exchange(core_.may_fit_now, false) && new_heads.size() <= kMaxNewClasses) {
      for (const JobId& job : new_heads) add_class_of(job);
      if (turns_.empty() || !core_.lowest_holder) return;
      const Turn& first = turns_.top();
      if (std::pair{first.priority, -first.place.less_rank} <= std::pair{*core_.lowest_holder, 0}) return;
    }
    turns_ = {};
    hosts_.release_held_back();
    core_.lowest_holder.reset();
    core_.holders = 0;
    for (const JobId& id : core_.jobs.preempted())
      turns_.push({core_.priority_of(id), Turn::Kind::resumption, {.job = id}});
    for (const auto& [name, queue] : core_.jobs.queues()) walk_on(name, {INT_MIN});
  }

  // This pass's own changes free nothing, so they call for no further pass.
  void change_quietly(const std::function<void()>& change) {
    const bool may_fit_now = core_.may_fit_now;
    change();
    core_.may_fit_now = may_fit_now;
    victims_.reset();
    is_full_ = !has_free_slot();
  }

  void resume(const Turn& turn) {
    if (!core_.jobs.preempted().contains(turn.place.job)) return;
    const Job& job = *core_.jobs.find(turn.place.job);
    if (job.is_stopped || job.ending) return;
    Placement place;
    bool fits = true;
    for (const protocol::Share& share : job.shares) {
      const std::size_t host = hosts_.find(share.host).value_or(0);
      // A preempted job may resume on slots that are held back. The job that they are kept for may be waiting
      // for it to end.
      const placement::Host& now = hosts_.unheld(host);
      fits &= now.free >= std::min(share.slots, now.slots);  // MXJ may have been lowered since
      place.shares.push_back({host, share.slots});
    }
    if (!fits) return hold(place, Holding::slots, turn.priority);
    change_quietly([&] {
      core_.change(turn.place.job, "Running.", [](Job& edited) { edited.is_preempted = false; });
      send_control(core_, turn.place.job);
    });
  }

  void serve(const Turn& turn) {
    const JobArray* const array = core_.jobs.array(turn.place.job.number);
    if (array == nullptr) return;
    const auto found = core_.jobs.classes.find(array->request_class);
    if (found == core_.jobs.classes.end() || *found->second.jobs.begin() != turn.place.job) return;
    if (reason_not_tried(core_, *core_.jobs.find(turn.place.job))) return;
    RequestClass& request_class = found->second;
    const std::shared_ptr<const Result<Request>> made = request_for(request_class, array->submission);
    if (!*made) return;
    const Request& request = **made;
    const bool yields = array->submission.spec.yields;
    std::optional<Placement> where = is_full_ ? std::nullopt : place(hosts_.live, request);
    if (!where && helps_a_host_drain(array->submission)) where = place(hosts_.without_held_back(), request);
    if (!where && !yields)
      where = make_room(request, *core_.cluster.find_queue(array->submission.spec.queue));
    if (!where) {
      const bool could_starve = is_wide(request) || !request.requirement.rusage.alternatives.empty();
      if (could_starve && !yields) wait_for_hosts(request_class, request, turn.priority);
      return;
    }
    request_class.waits_for.clear();
    change_quietly([&] { start_job(core_, turn.place.job, *where, to_string(request.requirement)); });
    if (turn.kind == Turn::Kind::new_class) add_class_of(turn.place.job);
  }

  std::shared_ptr<const Result<Request>> request_for(RequestClass& request_class,
                                                     const protocol::Submission& submission) const {
    if (request_class.request && request_class.arrangement == hosts_.arrangement())
      return request_class.request;
    auto made = std::make_shared<const Result<Request>>(request_of(core_, submission));
    const bool is_kept =
        !*made || (**made).choices.size() * core_.jobs.classes.size() <= kMaxCachedHostEntries;
    request_class.request = is_kept ? made : nullptr;
    request_class.arrangement = hosts_.arrangement();
    return made;
  }

  // A running job may be waiting for jobs that it submitted. Those child jobs may therefore use the slots
  // that are held back. Grandchildren may not, or a chain of jobs could keep the slots for ever.
  [[nodiscard]] bool helps_a_host_drain(const protocol::Submission& child) const {
    const Job* const parent = core_.lowest_holder ? core_.jobs.find(child.spec.parent) : nullptr;
    if (parent == nullptr || parent->state != Job::State::started) return false;
    const protocol::Submission& its = core_.submission_of(parent->id);
    const auto is_awaited = [&](const protocol::Share& share) {
      return hosts_[hosts_.find(share.host).value_or(0)].unheld.has_value();
    };
    return its.owner.account.uid == child.owner.account.uid && its.spec.parent.number == 0 &&
           std::ranges::any_of(parent->shares, is_awaited);
  }

  // The running jobs that a queue may suspend. All of the queue's turns use it, until a job changes.
  struct Victims {
    const config::Queue* queue = nullptr;
    std::vector<const Job*> jobs;      // the least important first, then the youngest
    std::map<std::size_t, int> slots;  // by host
  };

  const Victims& victims_of(const config::Queue& queue) {
    if (victims_ && victims_->queue == &queue) return *victims_;
    Victims& victims = victims_.emplace(Victims{&queue});
    std::vector<std::tuple<int, Time::duration, std::int64_t, int, const Job*>> ranked;
    for (const JobId& id : core_.jobs.started()) {
      const Job* const job = core_.jobs.find(id);
      const protocol::JobSpec& spec = core_.submission_of(id).spec;
      if (job->is_preempted || spec.yields || spec.is_exclusive || !contains(queue.preempts, spec.queue))
        continue;
      ranked.emplace_back(core_.priority_of(id), -job->started.time_since_epoch(), -id.number, -id.index,
                          job);
      for (const protocol::Share& share : job->shares)
        victims.slots[hosts_.find(share.host).value_or(0)] += share.slots;
    }
    std::ranges::sort(ranked);
    for (const auto& each : ranked) victims.jobs.push_back(std::get<const Job*>(each));
    return victims;
  }

  std::optional<Placement> make_room(const Request& asked, const config::Queue& queue) {
    if (queue.preempts.empty()) return std::nullopt;
    const Victims& victims = victims_of(queue);
    if (victims.jobs.empty()) return std::nullopt;
    std::vector<std::pair<std::size_t, int>> really_free;
    for (const auto& [host, slots] : victims.slots) {
      int& free = hosts_.live.hosts[host].free;
      really_free.emplace_back(host, free);
      free = std::max(free, std::min(free + slots, hosts_.emptied.hosts[host].free));
    }
    Request request = asked;
    request.max_slots = request.min_slots;
    std::optional<Placement> where = place(hosts_.live, request);
    for (const auto& [host, free] : really_free) hosts_.live.hosts[host].free = free;
    if (!where) return where;
    for (const Job* victim : victims.jobs) {
      const auto needs_it = [&](const placement::HostShare& share) {
        return hosts_.live.hosts[share.host].free < share.slots &&
               hosts_[share.host].jobs_here.contains(victim->id);
      };
      if (std::ranges::none_of(where->shares, needs_it)) continue;
      core_.change(victim->id, formatted("Suspended: preempted by a job of queue <{}>.", queue.name),
                   [](Job& edited) { edited.is_preempted = true; });
      send_control(core_, victim->id);
      turns_.push({core_.priority_of(victim->id), Turn::Kind::resumption, {.job = victim->id}});
    }
    core_.may_fit_now = true;  // a suspended job may have freed more than was needed
    return where;
  }

  void wait_for_hosts(RequestClass& request_class, const Request& asked, int priority) {
    if (core_.holders >= kMaxHolders) return;
    Request request = asked;
    request.max_slots = request.min_slots;
    request.choices.resize(hosts_.size(), {.is_chosen = true});
    // The emptiest hosts drain soonest.
    for (std::size_t host = 0; host < hosts_.size(); ++host) {
      const placement::Host& now = hosts_.live.hosts[host];
      request.choices[host].preference =
          request.is_exclusive ? config::kUnlimitedSlots - (now.slots - now.free) : now.free;
    }
    std::optional<Placement> where;
    if (!request_class.waits_for.empty()) {
      Request as_before = request;
      std::vector<bool> is_awaited(hosts_.size());
      for (const std::string& name : request_class.waits_for) {
        if (const auto host = hosts_.find(name)) is_awaited[*host] = true;
      }
      for (std::size_t host = 0; host < hosts_.size(); ++host)
        as_before.choices[host].is_chosen &= is_awaited[host];
      where = place(hosts_.emptied, as_before);
    }
    if (!where) where = place(hosts_.emptied, request);
    request_class.waits_for.clear();
    if (!where) return;
    for (const placement::HostShare& share : where->shares)
      request_class.waits_for.push_back(hosts_.names()[share.host]);
    hold(*where,
         request.is_exclusive ? Holding::whole_hosts
         : is_wide(request)   ? Holding::slots
                              : Holding::reservations,
         priority);
  }

  void hold(const Placement& where, Holding holding, int priority) {
    hosts_.hold_back(where, holding);
    core_.lowest_holder = std::min(priority, core_.lowest_holder.value_or(priority));
    ++core_.holders;
  }

  Core& core_;
  Hosts& hosts_;
  std::priority_queue<Turn>& turns_;
  bool is_full_;
  std::optional<Victims> victims_;
};

// False if the time ran out.
bool end_orphans(Core& core, const HasTime& has_time) {
  std::set<JobId>& orphans = core.jobs.orphans;
  while (!orphans.empty()) {
    const JobId id = orphans.extract(orphans.begin()).value();
    const JobArray* const array = core.jobs.array(id.number);
    if (array != nullptr && !array->jobs.contains(id.index)) {
      for (const auto& [index, job] : array->jobs) orphans.insert(job.id);
    } else if (array != nullptr && array->jobs.at(id.index).state == Job::State::pending) {
      finish_job(core, id,
                 {.reason = "TERM_ORPHAN_SYSTEM: orphaned job terminated automatically by LSF",
                  .time = core.now.time});
    }
    if (!has_time()) return false;
  }
  return true;
}

}  // namespace

std::optional<std::string> reason_not_tried(const Core& core, const Job& job) {
  const JobArray& array = *core.jobs.array(job.id.number);
  const protocol::JobSpec& spec = array.submission.spec;
  const config::Queue* const queue = core.cluster.find_queue(spec.queue);
  if (core.paused_users.contains(std::nullopt) ||
      core.paused_users.contains(array.submission.owner.account.uid))
    return "A command that signals many jobs is under way";
  if (job.is_stopped) return "Job was suspended by the user while pending";
  if (array.wait_of(job.id.index) == JobArray::Wait::for_time) return "Job has a specified start time";
  if (array.wait_of(job.id.index) == JobArray::Wait::for_jobs)
    return "Job dependency condition not satisfied";
  if (array.wait_of(job.id.index) == JobArray::Wait::for_ever)
    return "Dependency condition invalid or never satisfied";
  if (queue == nullptr) return "Job's queue is no longer configured";
  if (!queue->dispatch_window.is_open(core.now.week_minute))
    return "The queue is inactivated by its time windows";
  if (spec.array_limit && std::cmp_greater_equal(array.count(Job::State::started), *spec.array_limit))
    return "The job array has reached its running element limit";
  return std::nullopt;
}

bool schedule(Core& core, const HasTime& has_time) {
  // A job that starts may meet another's condition, so there may be several passes.
  while (core.jobs.release_due(core.now.time, has_time)) {
    if (!core.jobs.orphans.empty()) {
      if (!end_orphans(core, has_time)) break;
      continue;
    }
    if (core.turns.empty() && !core.may_fit_now && core.jobs.new_class_heads.empty()) return true;
    if (!Pass{core}.run(has_time)) break;
  }
  return false;
}

}  // namespace nodeward::dispatcher
