// Jobs, as they are submitted, stored and shown. These are stored formats: only append to them.
#pragma once

#include <sys/types.h>

#include "agent/batch/protocol/codec.hpp"

namespace nodeward::protocol {

using Time = std::chrono::sys_time<std::chrono::milliseconds>;
inline Time time_now() { return std::chrono::floor<Time::duration>(std::chrono::system_clock::now()); }

struct JobId {
  std::int64_t number = 0;
  int index = 0;  // 0 outside arrays
  NW_FIELDS(number, index)
  auto operator<=>(const JobId&) const = default;
};
// "12", or "12[3]".
std::string to_string(const JobId& id);
Result<JobId> parse_job_id(std::string_view text);

struct Account {
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
  std::string name;
  std::vector<std::string> group_names;  // only on the way to the dispatcher, with a new job
  NW_FIELDS(uid, gid, groups, name, group_names)
};

// Who asks, as the kernel of their host says.
struct Caller {
  Account account;
  std::string host;
  NW_FIELDS(account, host)
};

struct IndexRange {
  int first = 1;
  int last = 1;
  int step = 1;
  NW_FIELDS(first, last, step)
};

// "1-100:2,205". Never an empty list.
std::optional<std::vector<IndexRange>> parse_index_ranges(std::string_view list);

struct Stream {
  std::string path;  // may hold %J, %I, %H and %%; empty: none was asked for
  bool overwrites = false;
  NW_FIELDS(path, overwrites)
};

// What bsub's options say. Every user may read it.
struct JobSpec {
  std::string name;     // without an array's brackets; empty: none was given
  std::string command;  // for display: cut if it is long
  std::string queue;
  std::vector<std::string> requirements;
  int min_slots = 1;
  int max_slots = 1;
  std::string hosts;
  std::vector<std::pair<std::string, int>> host_file;
  std::vector<IndexRange> array;
  std::optional<int> array_limit;
  std::string dependency;
  std::optional<Time> begin;
  std::optional<std::chrono::seconds> run_limit;
  std::string memory_limit;  // as written; its unit is the cluster's
  bool is_exclusive = false;
  bool is_held = false;
  bool is_rerunnable = false;
  // An administrator's job that takes a host whole in any queue. It preempts nobody, holds nothing back
  // while it waits, and is never requeued.
  bool yields = false;
  std::string submit_directory;
  std::string directory;
  std::string input;
  Stream output;
  Stream errors;
  bool wants_report = true;  // LSF's summary, at the end of the output file
  std::string project;
  std::string job_group;
  bool forbids_rerun = false;  // whatever its queue says
  bool is_script = false;
  JobId parent;                  // the job that submitted it, if any
  int host_count = 0;            // -nnodes; 0: any number
  bool takes_all_slots = false;  // of those hosts
  int user_priority = 0;         // 0: none was given
  bool ends_if_orphaned = false;
  std::string login_shell;
  int warning_signal = 0;  // sent `warning_time` before the run limit
  std::chrono::seconds warning_time{};
  bool makes_directory = false;
  std::string user_group;
  std::string description;
  std::optional<std::chrono::seconds> estimated_run_time;
  std::string gpus;  // the value of -gpu
  std::optional<std::chrono::seconds> cpu_limit;
  std::string core_limit;  // as written
  NW_FIELDS(name, command, queue, requirements, min_slots, max_slots, hosts, host_file, array, array_limit,
            dependency, begin, run_limit, memory_limit, is_exclusive, is_held, is_rerunnable, yields,
            submit_directory, directory, input, output, errors, wants_report, project, job_group,
            forbids_rerun, is_script, parent, host_count, takes_all_slots, user_priority, ends_if_orphaned,
            login_shell, warning_signal, warning_time, makes_directory, user_group, description,
            estimated_run_time, gpus, cpu_limit, core_limit)
};

// What only the owner may read. It stays on disk until the job starts.
struct Payload {
  std::string text;  // for the shell, or a whole script
  bool is_script = false;
  std::vector<std::string> environment;
  mode_t umask = 022;
  NW_FIELDS(text, is_script, environment, umask)
};

struct Submission {
  std::int64_t number = 0;
  Caller owner;
  Time time;
  JobSpec spec;           // with its queue filled in
  std::string condition;  // only in stored records; the store turns it into condition_id
  std::optional<std::uint64_t> memory_limit_kb;
  std::int64_t condition_id = 0;  // 0: it has no dependency
  std::size_t payload_bytes = 0;
  int rank = 0;                   // its user priority less the usual one; the higher goes first in its queue
  std::string element_condition;  // a dependency with [*], which each element waits for by itself
  std::optional<std::uint64_t> core_limit_kb;
  NW_FIELDS(number, owner, time, spec, condition, memory_limit_kb, condition_id, payload_bytes, rank,
            element_condition, core_limit_kb)
};

struct Gpu {
  std::string address;   // on the PCI bus; it stays the same when the numbers change
  std::string selector;  // what names it in its vendor's variable
  unsigned vendor = 0;
  NW_FIELDS(address, selector, vendor)
};

// A job's part of one host.
struct Share {
  std::string host;
  int slots = 0;
  planner::Plan tasks;
  std::string incarnation;  // HostFacts::incarnation() when the job started
  std::vector<Gpu> gpus;
  NW_FIELDS(host, slots, tasks, incarnation, gpus)
};

struct Reservation {
  std::string host;
  std::string resource;
  double amount = 0;
  std::optional<std::chrono::seconds> duration;
  bool decays = false;
  NW_FIELDS(host, resource, amount, duration, decays)
};

// Why a job is being ended.
struct Ending {
  std::string reason;
  bool is_immediate = false;
  bool counts_as_done = false;
  bool is_loss = false;  // one of the job's other hosts was lost
  NW_FIELDS(reason, is_immediate, counts_as_done, is_loss)
};

struct Usage {
  pid_t pid = 0;
  std::optional<double> cpu_seconds;
  std::optional<double> memory_mb;  // the present use; once the job has ended, the peak
  std::optional<double> peak_memory_mb;
  std::optional<double> swap_mb;
  // The job's part of the indices diskut and ssdut, and what it reads and writes on all counted disks.
  std::optional<double> disk_busy_percent;
  std::optional<double> ssd_busy_percent;
  std::optional<double> disk_mb_per_second;
  NW_FIELDS(pid, cpu_seconds, memory_mb, peak_memory_mb, swap_mb, disk_busy_percent, ssd_busy_percent,
            disk_mb_per_second)

  // How much of a load index it uses, if that is known.
  [[nodiscard]] std::optional<double> use_of(std::string_view index) const {
    return index == "mem"      ? memory_mb
           : index == "diskut" ? disk_busy_percent
           : index == "ssdut"  ? ssd_busy_percent
                               : std::nullopt;
  }

  // Adds the figures of another part of the same job. The parts' peaks may not have come together.
  void add(const Usage& part);
  bool operator==(const Usage&) const = default;
};

struct Event {
  Time time;
  std::string text;
  JobStatus status = JobStatus::pending;  // the job's status from then on
  NW_FIELDS(time, text, status)
};

struct Job {
  enum class State { pending, started, done, exited, last = exited };

  JobId id;
  State state = State::pending;
  bool is_stopped = false;  // by a person: held, if it is pending
  bool is_preempted = false;
  Time started;  // with the id, it names one run
  Time finished;
  std::vector<Share> shares;
  std::vector<Reservation> reservations;
  std::vector<std::string> exclusive_units;
  std::string effective_requirement;
  std::optional<Ending> ending;
  std::vector<int> unsent_signals;  // while its host is out of reach
  std::optional<int> exit_code;
  std::string exit_reason;
  Usage usage;
  std::string spooled_output;  // where output goes without -o
  std::vector<Event> history;
  std::int64_t start_serial = 0;  // see Start::serial
  NW_FIELDS(id, state, is_stopped, is_preempted, started, finished, shares, reservations, exclusive_units,
            effective_requirement, ending, unsent_signals, exit_code, exit_reason, usage, spooled_output,
            history, start_serial)

  [[nodiscard]] bool is_finished() const { return state == State::done || state == State::exited; }
};

// A path of `spec` as the job sees it: absolute, and with its patterns filled in. `shares` may be empty.
std::string job_path(std::string_view path, const JobSpec& spec, const JobId& id,
                     const std::vector<Share>& shares);
std::string job_directory(const JobSpec& spec, const JobId& id, const std::vector<Share>& shares);
// The name given, or else the command; with the index of an array's element.
std::string job_name(const JobSpec& spec, const JobId& id);
// In a pattern for job names, only `*` is special.
bool matches_job_name(std::string_view pattern, std::string_view name);

}  // namespace nodeward::protocol
