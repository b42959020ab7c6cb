#include "agent/batch/placement/host_status.hpp"

#include <algorithm>
#include <array>

namespace nodeward::placement {
namespace {

// In the order of HostStatus::Kind.
constexpr auto kStatusWords = std::to_array<std::string_view>(
    {"ok", "closed_Full", "closed_Adm", "closed_Excl", "closed_Busy", "closed_Wind", "unavail", "unreach"});

}  // namespace

HostStatus HostStatus::from_word(std::string_view word) {
  HostStatus status{static_cast<Kind>(std::ranges::find(kStatusWords, word) - kStatusWords.begin())};
  if (status == other) status.other_word_ = word;
  return status;
}

std::string_view HostStatus::word() const { return kind_ == other ? other_word_ : kStatusWords.at(kind_); }

}  // namespace nodeward::placement
