// One launch's entry in the core ledger: its plan, and the processes that hold it. Pure.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/cores/bind/liveness.hpp"
#include "agent/cores/planner/planner.hpp"

namespace nodeward::bind {

inline constexpr int kMaxTasks = kMaxIds;
inline constexpr std::size_t kMaxHolders = std::size_t{4} * kMaxTasks;  // ranks may be restarted
// The last character of a holder's line.
inline constexpr char kAskingMark = '?';
inline constexpr char kGrantedMark = '+';

// Empty: all of a launch's tasks together.
using Rank = std::optional<std::size_t>;

struct Holder {
  Rank rank;
  ProcessIdentity identity;
  bool is_asking = false;  // it has not yet made sure that nobody else has these units
  bool is_alive = true;    // not stored: judged by whoever reads the ledger
  bool operator==(const Holder&) const = default;

  [[nodiscard]] bool has(std::size_t task) const { return rank.value_or(task) == task; }
};

struct Claim {
  // From the file, not its text.
  std::string name;
  uid_t owner = 0;

  std::string boot_id;
  std::string launch;  // what a launch's ranks have in common; empty if no other process will join
  std::string command;
  IdSet mask;                       // inherited by the rank that made the plan
  std::vector<std::string> within;  // the claims that this one divides, outermost first
  std::uint64_t memory_mb_per_task = 0;
  planner::Plan plan;
  std::vector<Holder> holders;
  bool operator==(const Claim&) const = default;

  [[nodiscard]] bool is_alive() const;
  [[nodiscard]] bool is_asking() const;
  // Whether any holder has had its units.
  [[nodiscard]] bool was_granted() const;
  // Older claims sort first. The claim must have a holder.
  [[nodiscard]] std::pair<std::uint64_t, pid_t> age_order() const {
    return {holders.front().identity.start_ticks, holders.front().identity.pid};
  }
  [[nodiscard]] bool has_started(std::size_t rank) const;
  [[nodiscard]] bool has_unstarted_tasks() const;
  // What the claim comes to hold when a holder of that rank is granted.
  [[nodiscard]] IdSet cpus_to_check(Rank rank) const;
  // A task holds its units while it runs and, if some other rank runs, before it starts.
  [[nodiscard]] planner::Plan held_tasks() const;
  [[nodiscard]] IdSet held_cpus() const;
  [[nodiscard]] planner::TaskPlan part(Rank rank) const { return rank ? plan.at(*rank) : union_of(plan); }
};

std::string to_text(const Claim& claim);
// The line that a joining rank appends.
std::string to_text(const Holder& holder);

// For the end of a file of that size. It ends the claim, unless something else was appended first.
std::string closing_line(std::size_t size);

// Empty for a closed claim, and for anything but a well-formed entry of this format version.
std::optional<Claim> parse_claim(std::string_view text);
// True for an entry of another version, which is not ours to judge or delete.
bool is_other_version(std::string_view text);

// A claim's file name ends with its launch, so that a rank finds it without opening the others.
std::string claim_name(std::uint64_t random, std::string_view launch);
bool is_claim_name(std::string_view name);
bool names_launch(std::string_view name, std::string_view launch);

}  // namespace nodeward::bind
