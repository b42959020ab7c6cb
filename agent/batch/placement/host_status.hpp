// Whether a host takes jobs, and if not, why. Pure.
#pragma once

#include <string>
#include <string_view>

namespace nodeward::placement {

class HostStatus {
 public:
  enum Kind {
    ok,
    full,
    closed_by_administrator,
    exclusive,
    busy,
    outside_window,
    unavailable,
    unreachable,
    other
  };

  HostStatus(Kind kind = ok) : kind_(kind) {}
  // From a word of `bhosts -w`. One that we do not know, such as closed_EGO, is kept as it is.
  static HostStatus from_word(std::string_view word);

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] std::string_view word() const;
  bool operator==(Kind kind) const { return kind_ == kind; }

 private:
  Kind kind_;
  std::string other_word_;
};

}  // namespace nodeward::placement
