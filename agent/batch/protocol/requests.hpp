// What commands ask of the dispatcher, and its replies.
#pragma once

#include "agent/batch/protocol/job.hpp"

namespace nodeward::protocol {

// Keys of LSF's files, with their values.
using Settings = std::vector<std::pair<std::string, std::string>>;

struct Submit {
  JobSpec spec;
  Payload payload;
  NW_FIELDS(spec, payload)
};

struct JobFilter {
  std::vector<JobId> ids;  // none: any. Index 0 means a whole array.
  std::string user;        // empty: the caller's, unless ids are given; or "all"
  std::string queue;
  std::string hosts;
  std::string name;  // may hold wildcards
  std::string project;
  std::string job_group;
  std::vector<JobStatus> statuses;  // none: any
  NW_FIELDS(ids, user, queue, hosts, name, project, job_group, statuses)
};

// Answered a page at a time, in the order of the ids.
struct ListJobs {
  JobFilter filter;
  JobId after;
  bool wants_reasons = false;
  bool wants_details = false;  // history and cores
  NW_FIELDS(filter, after, wants_reasons, wants_details)
};

struct SignalJobs {
  enum class Action { terminate, remove, stop, resume, signal, last = signal };

  JobFilter filter;
  Action action = Action::terminate;
  int signal = 0;
  bool counts_as_done = false;
  bool only_latest = false;
  NW_FIELDS(filter, action, signal, counts_as_done, only_latest)
};

// brun
struct ForceJob {
  JobId id;
  std::string hosts;
  NW_FIELDS(id, hosts)
};

// Answered, once every element has finished, with a list of one: the first that failed, if any did.
struct AwaitJob {
  std::int64_t number = 0;
  NW_FIELDS(number)
};

struct DescribeCluster {
  std::string hosts;  // empty: all, and the groups too
  bool wants_machines = false;
  NW_FIELDS(hosts, wants_machines)
};

struct TakeSnapshot {
  NW_FIELDS()
};

// Closes or opens hosts or queues.
struct SetGate {
  bool is_queue = false;
  std::string names;  // for hosts, empty means the caller's
  bool closes = false;
  std::string comment;
  std::string lock;  // hclose -i
  NW_FIELDS(is_queue, names, closes, comment, lock)
};

struct ListGateEvents {
  bool is_queue = false;
  std::string names;  // empty: all
  NW_FIELDS(is_queue, names)
};

struct Reconfigure {
  bool only_checks = false;
  bool restarts_elims = false;
  NW_FIELDS(only_checks, restarts_elims)
};

// A command on one of a job's hosts. The caller chooses the task's number, so asking twice starts it once.
struct TaskName {
  JobId job;
  std::string host;
  std::uint64_t number = 0;
  NW_FIELDS(job, host, number)
};

struct StartTask {
  TaskName task;
  Payload payload;
  std::string directory;
  std::optional<std::size_t> rank;  // on its host; empty: it gets all the job's cores there
  bool has_input = false;
  NW_FIELDS(task, payload, directory, rank, has_input)
};

struct ReadTask {
  TaskName task;
  std::uint64_t output_offset = 0;
  std::uint64_t errors_offset = 0;
  bool releases = false;    // ends it if it still runs, and forgets it
  bool interrupts = false;  // ends it as bkill would
  std::string input;        // for its stdin, from `input_offset` on
  std::uint64_t input_offset = 0;
  bool ends_input = false;
  NW_FIELDS(task, output_offset, errors_offset, releases, interrupts, input, input_offset, ends_input)
};

// Writes a piece of a file below a host's staging directory, which only its agent's owner can enter.
// Answered with the file's path there.
struct PutFile {
  std::string host;
  std::string name;
  std::uint64_t offset = 0;  // 0 starts the file afresh
  std::string bytes;
  NW_FIELDS(host, name, offset, bytes)
};

// Answered with the text of a small file in that directory.
struct GetFile {
  std::string host;
  std::string name;
  NW_FIELDS(host, name)
};

using Request = std::variant<Submit, ListJobs, SignalJobs, ForceJob, AwaitJob, DescribeCluster, TakeSnapshot,
                             SetGate, ListGateEvents, Reconfigure, StartTask, ReadTask, PutFile, GetFile>;

struct Refusal {
  std::string reason;
  bool may_pass = false;  // the dispatcher or a host is out of reach for now
  bool may_have_worked = false;
  NW_FIELDS(reason, may_pass, may_have_worked)
};

struct Submitted {
  std::int64_t number = 0;
  std::string queue;
  std::vector<std::string> warnings;
  NW_FIELDS(number, queue, warnings)
};

struct PendingReason {
  std::string summary;
  int hosts = 0;
  std::vector<std::string> details;
  NW_FIELDS(summary, hosts, details)
};

struct JobView {
  Submission submission;
  Job job;
  JobStatus status = JobStatus::pending;
  int priority = 0;
  std::string combined_requirement;
  std::vector<PendingReason> reasons;
  NW_FIELDS(submission, job, status, priority, combined_requirement, reasons)
};

struct JobList {
  std::vector<JobView> jobs;
  bool has_more = false;
  NW_FIELDS(jobs, has_more)
};

// One line for each thing that was acted on.
struct Outcomes {
  std::vector<std::pair<bool, std::string>> lines;  // whether it succeeded, and LSF's words for it
  NW_FIELDS(lines)
};

struct Text {
  std::string text;
  NW_FIELDS(text)
};

struct Close {
  std::string lock;  // empty for a plain close
  std::string comment;
  std::string user;
  Time time;
  NW_FIELDS(lock, comment, user, time)
};

struct GateEvent {
  bool is_queue = false;
  std::string name;
  bool closes = false;
  Close close;
  NW_FIELDS(is_queue, name, closes, close)
};

struct GateEvents {
  std::vector<GateEvent> events;
  NW_FIELDS(events)
};

struct TaskOutput {
  std::string output;
  std::string errors;
  std::optional<int> exit_code;   // once all of its output has been read
  std::uint64_t input_bytes = 0;  // that it has been given so far
  NW_FIELDS(output, errors, exit_code, input_bytes)
};

struct ResourceView {
  std::string name;
  syntax::ResourceType type = syntax::ResourceType::numeric;
  bool is_dynamic = false;
  bool increasing = true;
  bool is_shared = false;
  std::string description;
  bool is_built_in = false;
  NW_FIELDS(name, type, is_dynamic, increasing, is_shared, description, is_built_in)
};

struct ValueView {
  std::optional<double> measured;
  std::optional<double> for_scheduling;
  double reserved = 0;
  std::optional<double> threshold;
  std::string text;
  NW_FIELDS(measured, for_scheduling, reserved, threshold, text)
};

struct SlotCounts {
  int pending = 0;
  int running = 0;
  int preempted = 0;
  int stopped = 0;
  int held_back = 0;  // kept free for a job that waits
  NW_FIELDS(pending, running, preempted, stopped, held_back)
};

struct GpuView {
  Gpu gpu;
  std::optional<JobId> job;
  NW_FIELDS(gpu, job)
};

struct HostView {
  std::string name;
  placement::HostStatus status;
  std::optional<int> slots;  // empty: no limit, or not yet known
  SlotCounts counts;
  std::vector<ValueView> values;  // one for each of the cluster's resources
  std::string dispatch_window;
  std::vector<Close> closes;
  std::string boot_id;
  std::vector<JobId> jobs;  // suspended ones too
  bool has_affinity = false;
  std::string machine;  // for planner::decode_machine(), with an empty stamp
  IdSet allowed_cpus;
  IdSet busy_cpus;
  IdSet claimed_cpus;
  std::vector<std::string> faults;
  std::string release;  // of its agent
  std::vector<GpuView> gpus;
  NW_FIELDS(name, status, slots, counts, values, dispatch_window, closes, boot_id, jobs, has_affinity,
            machine, allowed_cpus, busy_cpus, claimed_cpus, faults, release, gpus)
};

struct QueueView {
  std::string name;
  std::string description;
  int priority = 0;
  std::vector<Close> closes;
  bool is_active = true;  // its dispatch window is open
  SlotCounts counts;
  Settings settings;
  NW_FIELDS(name, description, priority, closes, is_active, counts, settings)
};

// A host group or, with a type, a compute unit.
struct GroupView {
  std::string name;
  std::string type;
  std::string members;
  std::vector<std::string> hosts;
  NW_FIELDS(name, type, members, hosts)
};

struct PoolView {
  std::string resource;
  ValueView value;
  std::vector<std::string> hosts;
  NW_FIELDS(resource, value, hosts)
};

struct ClusterView {
  std::string name;
  std::string dispatcher;  // its host
  std::vector<std::string> administrators;
  std::vector<ResourceView> resources;  // the built-in ones first, at their config::BuiltIn positions
  std::vector<HostView> hosts;
  std::vector<QueueView> queues;
  std::vector<GroupView> groups;
  std::vector<PoolView> pools;
  Settings parameters;
  NW_FIELDS(name, dispatcher, administrators, resources, hosts, queues, groups, pools, parameters)
};

using Reply = std::variant<Refusal, Submitted, JobList, Outcomes, Text, GateEvents, TaskOutput, ClusterView>;

}  // namespace nodeward::protocol
