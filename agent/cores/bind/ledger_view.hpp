// The ledger as one process sees it. A claim's plan never changes, so each file is read once. Its holders are
// judged only when somebody asks, so a rank that joins a plan does not pay for the ranks before it.
//
// A holder that has not been judged counts as alive. That can keep cores from a launch, but can never give it
// cores that are held.
#pragma once

#include <map>

#include "agent/cores/bind/ledger.hpp"

namespace nodeward::bind {

class LedgerView {
 public:
  struct Entry {
    const SharedDirectory* directory = nullptr;
    Claim claim;   // one that is closed, damaged or gone has no holders
    IdSet extent;  // all the CPUs that it could ever hold
    std::size_t size = 0;
    std::time_t last_change = 0;
    std::size_t cost = 0;
    bool is_judged = false;
    bool is_listed = true;

    // Whether a late rank may join, even if no holder is alive.
    [[nodiscard]] bool awaits_ranks() const;
  };

  LedgerView(const Ledger& ledger, const LivenessProbe& probe, TimePoint deadline = TimePoint::max())
      : ledger_(ledger), probe_(probe), deadline_(deadline) {}

  // Lists the ledger, reads the new claims and says how many. With `launch`, it reads only those whose names
  // show that they are of that launch. Entries that have gone are dropped. `own` names a claim that the
  // caller need not read.
  Result<std::size_t> refresh(std::string_view launch = "", std::string_view own = "");
  // Reads one claim of the caller's own. Null if there is none.
  Entry* find_own(std::string_view name);
  [[nodiscard]] std::vector<Entry*> entries();

  Result<> read_again(Entry& entry);
  // Afterwards, the claim holds no less than it did at some moment during the call.
  Result<> judge(Entry& entry);
  // Whether one of the chosen holders is alive. It judges as few as it can.
  bool has_live(Entry& entry, const std::function<bool(const Holder&)>& is_chosen);
  bool is_alive(Entry& entry);
  bool is_running(Entry& entry, std::size_t rank);

  // Deletes the ended claims that the caller may delete, and what the caller's killed launches have left.
  void tidy();
  // Deletes the claim if it has ended, and no rank joins it meanwhile.
  void remove_if_ended(Entry& entry);

  // Those who have put more into the ledger than a launch will read.
  [[nodiscard]] std::vector<uid_t> users_over_limit() const;

 private:
  using Key = std::pair<const SharedDirectory*, std::string>;

  void note_if_abandoned(const SharedDirectory& directory, std::string_view draft);
  Result<Entry*> read_new(const SharedDirectory& directory, std::string_view name);
  Result<bool> load(Entry& entry);
  void note_leftover(const SharedDirectory& directory, std::string_view name, uid_t owner);
  [[nodiscard]] Result<> check_time() const;

  const Ledger& ledger_;
  const LivenessProbe& probe_;
  TimePoint deadline_;
  std::map<Key, Entry> entries_;
  // Of the names that hold no claim. There may be millions, so only their hashes are kept, sorted.
  std::vector<std::size_t> passed_over_;
  std::vector<Key> leftovers_;
  std::map<uid_t, std::size_t> cost_by_user_;
};

}  // namespace nodeward::bind
