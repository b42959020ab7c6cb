// Something that is not as it should be on this node.
#pragma once

#include <string>
#include <string_view>

#include "agent/base/clock.hpp"

namespace nodeward::health {

// The load index that counts a node's faults.
inline constexpr std::string_view kFaultsIndex = "faults";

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
  Subject subject;
  std::string expected;
  std::string found;
  bool may_pass = false;
  std::string progress;  // of a sign that may pass: when this changes, its time starts again
  TimePoint first_seen;
  TimePoint last_seen;

  [[nodiscard]] std::string text() const {
    return subject.text() + ": expected " + expected + ", found " + found;
  }
};

}  // namespace nodeward::health
