// What an agent knows of its runs lies in files, so that it can be killed at any moment and lose nothing.
//
//   runs/NAME       a block that the shepherd rewrites in place, so it needs no space to record the end;
//                   then the RunSpec
//   runs/NAME.ctl   a FIFO that only the shepherd reads: the way to it, and the proof that it lives
//   runs/NAME.out, .err and .room: a task's output, and how far it may grow
//   runs/NAME.feed  a FIFO for a task's stdin
//   runs/id         tells this spool from any other
//   serial          the highest Start::serial that has been begun
//   jobs/NAME.*     the script and host files, for the job's owner alone
//
// Nothing is synced: after a power cut the boot id differs, and that alone keeps a job from running twice.
#pragma once

#include <set>

#include "agent/base/counter_file.hpp"
#include "agent/base/fd.hpp"
#include "agent/batch/protocol/messages.hpp"

namespace nodeward::runner {

struct RunKey {
  protocol::RunId run;
  protocol::Start::Role role = protocol::Start::Role::job;
  std::uint64_t task = 0;
  auto operator<=>(const RunKey&) const = default;

  [[nodiscard]] std::string name() const;
  static std::optional<RunKey> parse(std::string_view name);
};

// A stored format, like RunProgress: only append to it.
struct RunSpec {
  protocol::Start start;  // with the job's whole environment, and without its script
  std::string command;    // for sh -c
  std::string cgroup;     // empty: none
  std::string spooled_output;
  std::string boot_id;
  NW_FIELDS(start, command, cgroup, spooled_output, boot_id)
};

struct RunProgress {
  pid_t shepherd = 0;  // 0: nothing has been run
  std::uint64_t job_start_ticks = 0;
  protocol::Usage usage;
  std::optional<protocol::RunEnd> end;
  NW_FIELDS(shepherd, job_start_ticks, usage, end)
};

class Spool {
 public:
  explicit Spool(std::string directory) : directory_(std::move(directory)) {}
  // Makes its folders. Returns the id that tells this spool from any other.
  [[nodiscard]] Result<std::string> prepare() const;

  [[nodiscard]] const std::string& directory() const { return directory_; }
  [[nodiscard]] std::string run_path(const RunKey& key, std::string_view suffix = "") const;
  [[nodiscard]] std::string job_path(const RunKey& key, std::string_view suffix) const;
  // Every run of which a run file or a FIFO is left.
  [[nodiscard]] Result<std::set<RunKey>> list() const;
  [[nodiscard]] Result<CounterFile> open_serial() const;

  [[nodiscard]] Result<> write(const RunKey& key, const RunSpec& run_spec) const;
  [[nodiscard]] Result<RunSpec> read_spec(const RunKey& key) const;
  [[nodiscard]] Result<> write(const RunKey& key, const RunProgress& progress) const;
  [[nodiscard]] Result<RunProgress> read_progress(const RunKey& key) const;
  void remove(const RunKey& key) const;

 private:
  std::string directory_;
};

// A byte in the FIFO is a signal's number or, from this value on, a Control::DesiredState. Zero only wakes
// the shepherd.
inline constexpr int kFirstStateByte = 128;

}  // namespace nodeward::runner
