// The dispatcher's state. It touches no clock, file or socket: the daemon sets `now`, applies one of the
// events of events.hpp, admission.hpp or commands.hpp, and calls schedule(). Then it saves unsaved(), and
// only after that sends the outbox. So no agent or user ever hears of anything that a crash could undo.
#pragma once

#include <deque>
#include <queue>

#include "agent/batch/dispatcher/hosts.hpp"
#include "agent/batch/dispatcher/job_names.hpp"

namespace nodeward::dispatcher {

// A message for an agent. A Start has no payload here: the daemon adds it from the store.
struct AgentMessage {
  std::string host;
  protocol::Message message;
};

struct DispatcherIdentity {
  std::string host;
  uid_t owner = 0;
  bool is_shared = false;  // false: it serves only its owner
};

// The first job of a request class, or a preempted job that waits to resume.
struct Turn {
  enum class Kind { new_class, walk_of_queue, resumption };

  int priority = 0;
  Kind kind = Kind::new_class;
  PlaceInLine place;
  std::string queue;

  bool operator<(const Turn& other) const {
    return std::tuple{priority, kind == Kind::resumption, other.place} <
           std::tuple{other.priority, other.kind == Kind::resumption, place};
  }
};

class Core {
 public:
  Core(DispatcherIdentity who, config::Cluster configuration, Records saved, ClockReading start);
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;

  // The one way to change a job. `event`, if any, goes into its history.
  void change(const JobId& id, std::string event, const std::function<void(Job&)>& edit);
  void change_host(std::size_t host);
  void record(protocol::GateEvent event);

  [[nodiscard]] Records unsaved() const;
  void mark_saved();

  [[nodiscard]] bool is_administrator(const protocol::Account& account) const;
  [[nodiscard]] const protocol::Submission& submission_of(const JobId& id) const {
    return jobs.arrays().at(id.number).submission;
  }
  [[nodiscard]] int priority_of(const JobId& id) const;
  [[nodiscard]] bool is_up(std::string_view host) const;
  // As bjobs shows it.
  [[nodiscard]] protocol::JobStatus status_of(const Job& job) const;

  DispatcherIdentity identity;
  config::Cluster cluster;
  ClockReading now;
  ClusterRecord cluster_record;
  Hosts hosts{cluster, now};
  Jobs jobs;
  std::deque<protocol::GateEvent> gate_events;
  std::vector<AgentMessage> outbox;

  std::set<Time> alarms;             // when a reservation runs out
  std::optional<Time> next_window;   // when some dispatch window opens or closes
  bool may_fit_now = true;           // something has changed that could let a waiting job start
  std::optional<int> lowest_holder;  // the least priority among the jobs that slots are held back for
  std::priority_queue<Turn> turns;   // of the scheduling pass that is under way
  int holders = 0;                   // how many jobs that pass has held something back for
  // While a large bkill or bstop is under way, its user's jobs do not start. Empty stands for every user.
  std::multiset<std::optional<uid_t>> paused_users;

  Room room;
  std::int64_t last_start_serial = 0;
  std::deque<ResolvedDependency> recent_dependencies;
  std::map<JobId, std::map<std::string, protocol::Usage>> usage_on_other_hosts;
  std::vector<std::int64_t> cleaned_jobs;  // for the daemon to take, and delete from the store

  struct {
    bool cluster_record = false;
    std::set<JobId> jobs;
    std::set<std::string> hosts;
    std::vector<protocol::GateEvent> events;
    std::vector<ConditionRecord> conditions;
    std::vector<std::string> dropped_hosts;
  } changed;
};

}  // namespace nodeward::dispatcher
