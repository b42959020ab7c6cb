// The core ledger: a directory with one file for each launch. A unit has at most one holder, and a claim
// ends when its holders do. There is no daemon and no lock; claim_cores.hpp says how launches agree.
//
// The ledger is cooperative. Any user can write to it, so nothing in it is trusted. This file finds the
// ledger and writes to it, and ledger_view.hpp reads it.
#pragma once

#include <string>
#include <vector>

#include "agent/base/clock.hpp"
#include "agent/base/environment.hpp"
#include "agent/cores/bind/claim.hpp"
#include "agent/cores/bind/shared_directory.hpp"

namespace nodeward::bind {

inline constexpr std::string_view kNodeLedger = "/run/nodeward/ledger";

// The caller's own line in a claim, while it still asks. Each answer overwrites one byte, so it needs no
// space and cannot be left half written.
class HolderLine {
 public:
  // `file` is open for writing, and the line ends at `end`.
  HolderLine(Fd file, std::size_t end, const Holder& holder);

  // Appends the holder to a claim of the caller's own.
  static Result<HolderLine> append(const SharedDirectory& directory, const std::string& claim,
                                   const Holder& holder);

  // Whether nothing was appended between the file's having this size and this line.
  [[nodiscard]] bool follows(std::size_t size) const { return start_ == size + 1; }
  [[nodiscard]] Result<> grant() const;
  void withdraw() const;

 private:
  Fd file_;
  std::size_t start_;
  std::size_t end_;
};

class Ledger {
 public:
  // $NODEWARD_LEDGER; else the node's, which root makes on first use; else one of the caller's own.
  static Result<Ledger> open(const Environment& environment);
  // The same, but it makes nothing.
  static std::optional<Ledger> find_existing(const Environment& environment);
  static Result<Ledger> at(const std::string& path);

  [[nodiscard]] const std::string& path() const { return directories_.front().path(); }
  [[nodiscard]] const std::string& boot_id() const { return boot_id_; }
  // The ledger's own directory. One user can fill that, so a shared ledger has a spare one too.
  [[nodiscard]] const std::vector<SharedDirectory>& directories() const { return directories_; }
  // `launch`: see this_machine().
  [[nodiscard]] Result<planner::Machine> machine(std::string_view launch = "") const;

  // The live claims, oldest first. Running out of time is EAGAIN.
  [[nodiscard]] Result<std::vector<Claim>> read(const LivenessProbe& probe, TimePoint deadline) const;

  // Writes a new claim that has one holder.
  [[nodiscard]] Result<HolderLine> add(const Claim& claim) const;

 private:
  Ledger(const std::string& path, const struct stat& status);

  std::vector<SharedDirectory> directories_;
  std::string boot_id_;
};

}  // namespace nodeward::bind
