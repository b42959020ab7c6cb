// Something that is not as it should be on this node.
#pragma once

#include <string>
#include <string_view>

#include "agent/base/clock.hpp"

namespace nodeward::health {

// The load index that counts a node's faults.
inline constexpr std::string_view kFaultsIndex = "faults";
// The index that tells which checks fail; on a node without faults, which warn. It has a bit for each of
// kCheckBits, whose order must stay.
inline constexpr std::string_view kFailingIndex = "faultset";
inline constexpr std::string_view kCheckBits =
    "disk array memory cpus gpus ecc infiniband interface process mount file program nfs";

// How long a sign that may pass by itself must last to be a fault.
inline constexpr Duration kPatience = std::chrono::seconds{8};

struct Subject {
  std::string check;
  std::string item;  // such as a disk or a mount point; empty for the whole node
  auto operator<=>(const Subject&) const = default;

  [[nodiscard]] std::string text() const { return item.empty() ? check : check + " " + item; }
};

// All its texts are printable.
struct Finding {
  enum class Kind {
    fault,
    sign,     // it may pass by itself
    unknown,  // the check could not look, and `found` says why
  };

  Subject subject;
  std::string expected;
  std::string found;
  Kind kind = Kind::fault;
  std::string progress;  // of a sign: when this changes, its time starts again
  TimePoint first_seen;
  TimePoint last_seen;
  bool is_warning = false;  // it is shown, but closes nothing

  [[nodiscard]] std::string text() const {
    if (kind == Kind::unknown) return subject.text() + ": not checked: " + found;
    return subject.text() + ": expected " + expected + ", found " + found;
  }
};

}  // namespace nodeward::health
