// Runs a directory's elim.* programs and merges what they report, as IBM's MELIM does. It owns no loop:
// the caller waits on descriptors() until deadline(), then calls advance().
#pragma once

#include <poll.h>

#include <list>
#include <string>
#include <vector>

#include "elim/sibling.hpp"

namespace nodeward::elim {

// Set for the siblings, so that one which leads back to this program does not start them all again.
inline constexpr std::string_view kSupervisedVariable = "NODEWARD_ELIM_SUPERVISED";

// What IBM's LIM would set ELIM_ABORT_VALUE to, where no LIM has.
inline constexpr int kUsualAbortStatus = 97;

// True for any release of this program.
bool is_nodeward(const std::string& path);

// The executable elim.* files of an absolute `directory`, less any release of this program.
std::vector<std::string> find_siblings(const std::string& directory);

class Supervisor {
 public:
  Supervisor(const std::vector<std::string>& programs, SiblingRules rules, const Lim& lim);
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  // Asks the siblings to stop, and kills those that have not within half a second.
  ~Supervisor();

  void set_silence_limit(std::optional<Duration> limit) { rules_.silence_limit = limit; }

  // True if a value changed.
  bool advance(TimePoint now);
  void add_descriptors(std::vector<pollfd>& descriptors, TimePoint now) const;
  [[nodiscard]] TimePoint deadline(TimePoint now) const;

  // Adds the siblings' values. Of two for one name the latest wins, and a known value beats a withdrawal.
  [[nodiscard]] std::vector<Pair> merged_with(std::vector<Pair> pairs) const;

  // True if no sibling is left to report anything.
  [[nodiscard]] bool is_finished() const;

 private:
  SiblingRules rules_;
  Lim::Kind lim_;
  std::list<Sibling> siblings_;
};

}  // namespace nodeward::elim
