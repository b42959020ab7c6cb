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

// Empty: all of a launch's tasks together.
using Rank = std::optional<std::size_t>;

struct Holder {
  Rank rank;
  ProcessIdentity identity;
  bool is_alive = false;  // not stored: judged by whoever reads the ledger
  bool operator==(const Holder&) const = default;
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
  // Older claims sort first.
  [[nodiscard]] std::pair<std::uint64_t, pid_t> age_order() const {
    return {holders.front().identity.start_ticks, holders.front().identity.pid};
  }
  [[nodiscard]] bool has_started(std::size_t rank) const;
  [[nodiscard]] bool is_running(std::size_t rank) const;
  [[nodiscard]] planner::Plan unstarted_tasks() const;
  // A task holds its units while it runs and, if some other rank runs, before it starts.
  [[nodiscard]] planner::Plan held_tasks() const;
  [[nodiscard]] IdSet held_cpus() const;
  [[nodiscard]] planner::TaskPlan part(Rank rank) const { return rank ? plan.at(*rank) : union_of(plan); }
};

std::string to_text(const Claim& claim);
// The line that a joining rank appends.
std::string to_text(const Holder& holder);

// Empty for anything but a well-formed entry of this format version.
std::optional<Claim> parse_claim(std::string_view text);
// True for an entry of another version, which is not ours to judge or delete.
bool is_other_version(std::string_view text);

// A claim's file name ends with what the claim holds at first. So a launch can plan round a claim that has
// only just been made without opening it.
struct ClaimSummary {
  IdSet cpus;
  std::string_view nodes;  // as in the name; parse_ids_in_name() reads it
  std::uint64_t memory_mb = 0;
  std::uint32_t launch_hash = 0;
};
// Empty for a claim that cannot be summed up.
std::string summary_for_name(const Claim& claim);
std::optional<ClaimSummary> summary_in_name(std::string_view name);
std::optional<IdSet> parse_ids_in_name(std::string_view text);
std::uint32_t hash_of_launch(std::string_view launch);

}  // namespace nodeward::bind
