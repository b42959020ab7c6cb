#include "agent/batch/dispatcher/scheduling.hpp"

#include <queue>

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

// The first job of a request class, or a preempted job that waits to resume.
struct Turn {
  int priority = 0;
  bool resumes = false;
  JobId job;

  bool operator<(const Turn& other) const {
    return std::tie(priority, resumes, other.job) < std::tie(other.priority, other.resumes, job);
  }
};

bool is_wide(const Request& request) {
  const auto& affinity = request.requirement.affinity;
  const auto& units = request.requirement.compute_units;
  return request.min_slots > 1 || request.is_exclusive || (units && units->exclusive) ||
         (affinity && (affinity->units_per_group * std::int64_t{affinity->groups} > 1 ||
                       affinity->exclusive || affinity->unit > resreq::Level::core));
}

class Pass {
 public:
  explicit Pass(Core& core) : core_(core), hosts_(core.hosts) {}

  // True if it has suspended a job.
  bool run() {
    gather_turns();
    while (!turns_.empty()) {
      const Turn turn = turns_.top();
      turns_.pop();
      if (turn.resumes) resume(turn);
      if (!turn.resumes) serve(turn);
    }
    return has_preempted_;
  }

 private:
  void add_turn(const std::string& key) {
    const auto request_class = core_.jobs.classes.find(key);
    if (request_class == core_.jobs.classes.end()) return;
    const JobId first = *request_class->second.jobs.begin();
    turns_.push({.priority = core_.priority_of(first), .job = first});
  }

  [[nodiscard]] bool has_room() const {
    for (std::size_t host = 0; host < hosts_.size(); ++host) {
      if (hosts_.unheld(host).free > 0 && hosts_.unheld(host).status == placement::HostStatus::ok)
        return true;
    }
    const auto preempts = [](const config::Queue& queue) { return !queue.preempts.empty(); };
    return std::ranges::any_of(core_.cluster.queues, preempts);
  }

  // If nothing has been freed, only new request classes are tried. All are tried if a new one outranks a job
  // for which slots are held back.
  void gather_turns() {
    for (const std::string& key : std::exchange(core_.jobs.new_classes, {})) add_turn(key);
    const bool outranks =
        !turns_.empty() && core_.lowest_holder && turns_.top().priority > *core_.lowest_holder;
    if (!core_.may_fit_now && !outranks) return;
    turns_ = {};
    hosts_.release_held_back();
    core_.lowest_holder.reset();
    for (const JobId& id : core_.jobs.preempted()) turns_.push({core_.priority_of(id), true, id});
    if (!has_room()) return;
    for (const auto& [key, request_class] : core_.jobs.classes) add_turn(key);
  }

  void resume(const Turn& turn) {
    const Job& job = *core_.jobs.find(turn.job);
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
    if (!fits) return hold(place, false, turn.priority);
    core_.change(turn.job, "Running.", [](Job& edited) { edited.is_preempted = false; });
    send_control(core_, turn.job);
  }

  void serve(const Turn& turn) {
    const JobArray& array = *core_.jobs.array(turn.job.number);
    const auto found = core_.jobs.classes.find(array.request_class);
    if (found == core_.jobs.classes.end() || *found->second.jobs.begin() != turn.job) return;
    if (is_full_ || reason_not_tried(core_, *core_.jobs.find(turn.job))) return;
    RequestClass& request_class = found->second;
    if (!request_class.request || request_class.arrangement != hosts_.arrangement()) {
      request_class.request = request_of(core_, array.submission);
      request_class.arrangement = hosts_.arrangement();
    }
    if (!*request_class.request) return;
    const Request& request = **request_class.request;
    const bool yields = array.submission.spec.yields;
    std::optional<Placement> where = place(hosts_.live, request);
    if (!where && helps_a_host_drain(array.submission)) where = place(hosts_.without_held_back(), request);
    if (!where && !yields) where = make_room(request, *core_.cluster.find_queue(array.submission.spec.queue));
    if (!where)
      return yields || !is_wide(request) ? void() : wait_for_hosts(request_class, request, turn.priority);
    request_class.waits_for.clear();
    start_job(core_, turn.job, *where, to_string(request.requirement));
    is_full_ = !has_room();
    add_turn(array.request_class);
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

  // The running jobs that `queue` may suspend: the least important first, then the youngest.
  [[nodiscard]] std::vector<const Job*> preemptable_by(const config::Queue& queue) const {
    std::vector<const Job*> victims;
    if (queue.preempts.empty()) return victims;
    for (const JobId& id : core_.jobs.started()) {
      const Job* const job = core_.jobs.find(id);
      const protocol::JobSpec& spec = core_.submission_of(id).spec;
      if (!job->is_preempted && !spec.yields && !spec.is_exclusive && contains(queue.preempts, spec.queue))
        victims.push_back(job);
    }
    std::ranges::sort(victims, {}, [&](const Job* job) {
      return std::tuple{core_.priority_of(job->id), -job->started.time_since_epoch(), -job->id.number};
    });
    return victims;
  }

  std::optional<Placement> make_room(Request request, const config::Queue& queue) {
    const std::vector<const Job*> victims = preemptable_by(queue);
    if (victims.empty()) return std::nullopt;
    std::set<std::size_t> altered;
    for (const Job* victim : victims) {
      for (const protocol::Share& share : victim->shares) {
        const std::size_t host = hosts_.find(share.host).value_or(0);
        placement::Host& trial = hosts_.live.hosts[host];
        trial.free =
            std::max(trial.free, std::min(trial.free + share.slots, hosts_.emptied.hosts[host].free));
        altered.insert(host);
      }
    }
    request.max_slots = request.min_slots;
    std::optional<Placement> where = place(hosts_.live, request);
    for (const std::size_t host : altered) hosts_.recount(host);
    if (!where) return where;
    for (const Job* victim : victims) {
      const auto needs_it = [&](const placement::HostShare& share) {
        return hosts_.live.hosts[share.host].free < share.slots &&
               hosts_[share.host].jobs_here.contains(victim->id);
      };
      if (std::ranges::none_of(where->shares, needs_it)) continue;
      core_.change(victim->id, formatted("Suspended: preempted by a job of queue <{}>.", queue.name),
                   [](Job& edited) { edited.is_preempted = true; });
      send_control(core_, victim->id);
      turns_.push({core_.priority_of(victim->id), true, victim->id});
    }
    has_preempted_ = true;
    return where;
  }

  void wait_for_hosts(RequestClass& request_class, Request request, int priority) {
    if (holders_ >= kMaxHolders) return;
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
    hold(*where, request.is_exclusive, priority);
  }

  void hold(const Placement& where, bool whole_hosts, int priority) {
    hosts_.hold_back(where, whole_hosts);
    core_.lowest_holder = std::min(priority, core_.lowest_holder.value_or(priority));
    ++holders_;
  }

  Core& core_;
  Hosts& hosts_;
  std::priority_queue<Turn> turns_;
  int holders_ = 0;
  bool is_full_ = false;

  bool has_preempted_ = false;
};

}  // namespace

std::optional<std::string> reason_not_tried(const Core& core, const Job& job) {
  const JobArray& array = *core.jobs.array(job.id.number);
  const protocol::JobSpec& spec = array.submission.spec;
  const config::Queue* const queue = core.cluster.find_queue(spec.queue);
  if (job.is_stopped) return "Job was suspended by the user while pending";
  if (array.wait == JobArray::Wait::for_time) return "Job has a specified start time";
  if (array.wait == JobArray::Wait::for_jobs) return "Job dependency condition not satisfied";
  if (array.wait == JobArray::Wait::for_ever) return "Dependency condition invalid or never satisfied";
  if (queue == nullptr) return "Job's queue is no longer configured";
  if (!queue->dispatch_window.is_open(core.now.week_minute))
    return "The queue is inactivated by its time windows";
  if (spec.array_limit && std::cmp_greater_equal(array.count(Job::State::started), *spec.array_limit))
    return "The job array has reached its running element limit";
  return std::nullopt;
}

void schedule(Core& core) {
  // A suspended job may have freed more than was needed, and a started one may have met a condition.
  while (core.may_fit_now || !core.jobs.new_classes.empty()) core.may_fit_now = Pass{core}.run();
}

}  // namespace nodeward::dispatcher
