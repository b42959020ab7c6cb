// The core ledger: a directory with one file for each launch. A unit has at most one holder, and a claim
// ends when its holders do. There is no daemon: each launch reads the entries, locks the directory, plans
// round them and adds its own.
//
// The ledger is cooperative. Any user can write to it, so nothing in it is trusted: an entry can keep cores
// from others, but cannot crash a launch, make it write elsewhere, or delay it past the deadline.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "agent/base/clock.hpp"
#include "agent/base/environment.hpp"
#include "agent/base/fd.hpp"
#include "agent/cores/bind/claim.hpp"

namespace nodeward::bind {

inline constexpr std::string_view kNodeLedger = "/run/nodeward/ledger";

class Ledger {
 public:
  // $NODEWARD_LEDGER; else the node's, which root makes on first use; else one of the caller's own.
  static Result<Ledger> open(const Environment& environment);
  // The same, but it makes nothing.
  static std::optional<Ledger> find_existing(const Environment& environment);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const std::string& boot_id() const { return boot_id_; }
  [[nodiscard]] Result<planner::Machine> machine() const;

  // The lock lasts as long as the descriptor returned. Running out of time is EAGAIN, here and below.
  [[nodiscard]] Result<Fd> lock(TimePoint start) const;

  // The live claims, and ended ones that a late rank may yet join.
  [[nodiscard]] Result<std::vector<Claim>> read(const LivenessProbe& probe, TimePoint deadline) const;
  // One claim, if it is alive.
  [[nodiscard]] std::optional<Claim> find(const std::string& name, const LivenessProbe& probe) const;

  // Returns the new entry's name.
  [[nodiscard]] Result<std::string> add(const Claim& claim) const;
  [[nodiscard]] Result<> join(const std::string& name, const Holder& holder) const;

  // The parts of read(), for LedgerView.
  struct Entry {
    std::optional<Claim> claim;
    bool is_obsolete = false;
    std::optional<off_t> size;  // a claim changes only by growing
  };
  using HasTime = std::function<bool()>;
  [[nodiscard]] Result<> for_each_name(const HasTime& has_time,
                                       const std::function<void(std::string_view)>& visit) const;
  [[nodiscard]] Entry read_entry(const std::string& name, const LivenessProbe& probe,
                                 const HasTime& has_time) const;
  [[nodiscard]] std::optional<off_t> size_of(const std::string& name) const;
  // Only for the lock's holder. Anyone else could remove an entry that is being written.
  void remove(const std::string& name) const;

 private:
  Ledger(Fd directory, std::string path);

  Fd directory_;
  std::string path_;
  std::string boot_id_;
};

}  // namespace nodeward::bind
