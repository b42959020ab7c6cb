// What agents and their dispatcher tell each other. Each message states how things are or should be, so it
// may be repeated. After a broken link, a Hello lets the dispatcher correct whatever was lost. Only a
// Control's signals and a command's Question are sent at most once.
#pragma once

#include "agent/batch/protocol/requests.hpp"

namespace nodeward::protocol {

// One start of a job. A requeued job has another.
struct RunId {
  JobId job;
  Time started;
  NW_FIELDS(job, started)
  auto operator<=>(const RunId&) const = default;
};

inline constexpr std::string_view kDaemonsKilled = "Processes that had left the job's session were killed.";

struct RunEnd {
  std::optional<int> exit_code;  // 128 + N for signal N; empty if nobody saw it end
  std::string reason;            // a limit, or why it could not start
  bool was_told_to_end = false;
  bool was_lost = false;  // by a shutdown, a power cut or the death of its shepherd
  Time time;
  bool may_still_run = false;  // it is lost, but its processes could not be found, so it must not be requeued
  bool had_daemons = false;
  NW_FIELDS(exit_code, reason, was_told_to_end, was_lost, time, may_still_run, had_daemons)
};

struct RunReport {
  RunId run;
  Usage usage;
  std::optional<RunEnd> end;  // the job's other hosts report an end only for a loss
  std::string spooled_output;
  NW_FIELDS(run, usage, end, spooled_output)
};

using Numbers = std::vector<std::pair<std::string, double>>;

// Stored by the dispatcher: only append to it.
struct HostFacts {
  std::string boot_id;
  std::string spool_id;  // changes if the agent's directory is lost
  Numbers numbers;       // ncpus, maxmem, ...
  std::string machine;   // from planner::encode_machine(), with an empty stamp
  IdSet allowed_cpus;
  IdSet allowed_nodes;
  std::optional<uid_t> only_user;
  std::vector<std::string> unused;  // keeps its place in stored records
  std::string release;
  std::optional<std::vector<Gpu>> gpus;  // those that jobs may have; empty: unknown
  NW_FIELDS(boot_id, spool_id, numbers, machine, allowed_cpus, allowed_nodes, only_user, unused, release,
            gpus)

  // As long as this stays the same, the agent remembers every job that it has started.
  [[nodiscard]] std::string incarnation() const { return boot_id + " " + spool_id; }
};

struct Load {
  Numbers numbers;  // an index that is not here is unknown
  std::vector<std::pair<std::string, std::string>> texts;
  IdSet claimed_cpus;           // by launches that belong to no job
  std::vector<RunReport> runs;  // all that the agent holds
  bool checks_health = false;
  std::vector<std::string> faults;  // the causes of the index `faults`
  NW_FIELDS(numbers, texts, claimed_cpus, runs, checks_health, faults)
};

struct Hello {
  std::string host;
  HostFacts facts;
  Load load;
  std::uint64_t process = 0;  // random; tells an agent that reconnects from a second agent with the same name
  NW_FIELDS(host, facts, load, process)
};

struct Welcome {
  std::vector<ResourceView> measured;  // the site's resources that this host is to report
  std::optional<std::chrono::seconds> interval;
  bool restarts_elims = false;
  std::string cluster_name;
  Settings parameters;
  NW_FIELDS(measured, interval, restarts_elims, cluster_name, parameters)
};

struct Control {
  enum class DesiredState { run, suspend, terminate, kill, last = kill };

  RunId run;
  DesiredState desired_state = DesiredState::run;
  std::vector<int> signals;
  NW_FIELDS(run, desired_state, signals)
};

// Stored in the agent's spool: only append to it.
struct Start {
  enum class Role { job, holder, task, last = task };  // a holder keeps cores on a job's other hosts

  Control control;
  Role role = Role::job;
  std::uint64_t task = 0;
  std::string host;  // the dispatcher's name for the host that gets this message
  Submission submission;
  Payload payload;
  std::vector<Share> shares;
  std::string effective_requirement;
  std::string starter;
  std::chrono::seconds terminate_interval{};
  std::optional<std::size_t> rank;  // of a task, among this host's
  // Grows with each start of a job. An agent stores the highest serial that it has begun, so a higher one is
  // proof that a repeated Start has never been acted on.
  std::int64_t serial = 0;
  bool is_repeated = false;
  bool has_input = false;                             // a task reads what blaunch sends it
  std::optional<std::uint64_t> soft_memory_limit_kb;  // for each process, in place of the submission's limit
  NW_FIELDS(control, role, task, host, submission, payload, shares, effective_requirement, starter,
            terminate_interval, rank, serial, is_repeated, has_input, soft_memory_limit_kb)
};

// The dispatcher needs no more of this run: end what is left of it, and forget it.
struct Release {
  RunId run;
  NW_FIELDS(run)
};

// A command's request. It goes to the dispatcher, which may check it and pass it on to the host that it
// concerns.
struct Question {
  std::uint64_t ticket = 0;
  Caller caller;
  Request request;
  std::optional<Start> task;
  NW_FIELDS(ticket, caller, request, task)
};

struct Answer {
  std::uint64_t ticket = 0;
  Reply reply;
  NW_FIELDS(ticket, reply)
};

// The command that asked has gone.
struct Withdrawal {
  std::uint64_t ticket = 0;
  NW_FIELDS(ticket)
};

// Promises that the next heartbeat follows within a third of `timeout`.
struct Heartbeat {
  std::chrono::milliseconds timeout{};
  NW_FIELDS(timeout)
};

using Message = std::variant<Refusal, Heartbeat, Hello, Welcome, Load, RunReport, Start, Control, Release,
                             Question, Answer, Withdrawal>;

}  // namespace nodeward::protocol
