// Where the time of one run of a job went, on one host. It keeps its size however long the job runs. Pure.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace nodeward::accounts {

// What a thread that has work to do is doing.
enum Part : std::uint8_t { kRunning, kCpu, kDisk, kNfs, kMemory, kOther };
inline constexpr auto kPartNames =
    std::to_array<std::string_view>({"running", "cpu", "disk", "nfs", "memory", "other"});

struct Times {
  std::array<double, kPartNames.size()> work{};  // seconds, summed over the threads
  double seen = 0;                               // seconds of the job's life
  double idle = 0;                               // those of them in which no thread had work
  double suspended = 0;                          // those of the idle ones in which it was stopped

  [[nodiscard]] double all_work() const;
  void add(const Times& other, double factor = 1);
};

// What each cause keeps in an episode's `level` and `detail`.
enum class Cause : std::uint8_t {
  threads,  // busy threads; CPUs
  neighbour,
  quota,   // the quota, in CPUs
  disk,    // its busy %; the culprit's points of that
  nfs,     // ms an operation took, or 0 if the server was stalled; ms before
  paging,  // major faults a second; the memory limit in MB, or 0
  numa,    // % of the memory that was far
  other,
  suspended,
  asleep,
  health
};
inline constexpr auto kCauseNames =
    std::to_array<std::string_view>({"threads", "neighbour", "quota", "disk", "nfs", "paging", "numa",
                                     "other", "suspended", "asleep", "health"});

// A stretch of time in which one thing held the job back.
struct Episode {
  Cause cause = Cause::other;
  std::string subject;                // such as a disk
  std::string culprit;                // a job's id, or a process that is in no job
  std::optional<uid_t> culprit_user;  // only for a job
  double lost = 0;                    // seconds of the job's life
  double level = 0;
  double detail = 0;
  double from = 0;  // seconds since the job began
  double to = 0;

  // Takes in another of its kind. The figures become means, weighted by the time lost.
  void merge(const Episode& other);
};

struct Account {
  static constexpr std::size_t kMaxSlices = 48;
  static constexpr std::size_t kMaxEpisodes = 24;
  static constexpr std::size_t kLongestText = 56;

  std::string job;
  uid_t user = 0;
  std::string host;
  std::string boot_id;
  int slots = 0;                // 0: unknown
  std::int64_t started_ms = 0;  // since 1970
  double seconds = 0;           // how long it had run when it was last seen
  bool has_ended = false;
  double slice_seconds = 0.125;
  std::vector<Times> slices;
  std::vector<Episode> episodes;
  std::set<std::string> unseen;  // words of the kind below

  // Adds the time from `seconds` until `until`. The episodes need no times.
  void add(double until, const Times& times, std::vector<Episode> seen = {});
  [[nodiscard]] Times total() const;
  [[nodiscard]] double last_seen() const { return static_cast<double>(started_ms) / 1000 + seconds; }
};

inline constexpr const char* kUnseenCpuWaits = "cpu-waits";
inline constexpr const char* kUnseenBlockers = "blockers";
inline constexpr const char* kUnseenStates = "states";  // the job had ended by the first look
inline constexpr const char* kUnseenPages = "pages";

// Percentages of the time in which the threads had work to do. Empty where it could not be seen.
using Shares = std::array<std::optional<double>, kPartNames.size()>;
Shares shares_of(const Account& account);
std::optional<double> idle_percent_of(const Account& account);

}  // namespace nodeward::accounts
