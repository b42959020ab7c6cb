// The ledger as a launch sees it. The claims are read before the lock is taken. Under the lock, only the
// directory is listed again, so the lock is held for about as long with a thousand claims as with none.
//
// A claim that has ended in between is taken to be alive. That can keep cores from the launch, but can never
// give it cores that are held.
#pragma once

#include <map>

#include "agent/cores/bind/ledger.hpp"

namespace nodeward::bind {

class LedgerView {
 public:
  LedgerView(const Ledger& ledger, const LivenessProbe& probe) : ledger_(ledger), probe_(probe) {}

  Result<> read_all();
  // Adds what has changed since, and deletes the obsolete entries. The claims of `launch` are read again,
  // because the caller may join one. Most other new claims are known only by the summary in their names.
  Result<> update_under_lock(const std::string& launch);

  [[nodiscard]] const std::vector<Claim>& claims() const { return claims_; }
  [[nodiscard]] bool has_new_claims() const { return has_new_claims_; }

 private:
  struct Known {
    std::optional<std::size_t> claim;  // its position
    bool is_obsolete = false;
    bool holds_all = false;  // no holder that joins it could make it hold more
    std::optional<off_t> size;
  };

  void read_entry(const std::string& name, Known& known, const Ledger::HasTime& has_time);

  const Ledger& ledger_;
  const LivenessProbe& probe_;
  std::map<std::string, Known, std::less<>> known_;
  std::vector<Claim> claims_;
  bool has_new_claims_ = false;
};

}  // namespace nodeward::bind
