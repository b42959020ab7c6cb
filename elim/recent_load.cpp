#include "elim/recent_load.hpp"

#include <cmath>
#include <numeric>

namespace nodeward::elim {
namespace {

constexpr Duration kTimeBetweenCloseLooks = std::chrono::seconds{2};
constexpr double kSharpRisePoints = 30;
// A steady load is believed after three looks. A burst that fills only part of the first or the last is not
// steady.
constexpr std::ptrdiff_t kLooksIfSteady = 3;
constexpr double kSteadyShare = 0.75;
constexpr std::ptrdiff_t kLooksIfUneven = 5;

// A wait has no upper end. So each doubling counts for half a sharp rise, except among the first few ms.
double points_of(const Index& busy_index, double value) {
  constexpr double kSmallMs = 5;
  return busy_index.name == "nfsawait" ? kSharpRisePoints / 2 * std::log2(1 + value / kSmallMs) : value;
}

}  // namespace

std::size_t looks_of_rise(const std::deque<double>& busy_percents, double before) {
  for (const std::ptrdiff_t count : {kLooksIfSteady, kLooksIfUneven}) {
    if (std::ssize(busy_percents) < count) break;
    const auto [least, most] = std::minmax_element(busy_percents.end() - count, busy_percents.end());
    const bool is_believed = count == kLooksIfUneven || *least - before >= kSteadyShare * (*most - before);
    if (*least - before >= kSharpRisePoints && is_believed) return static_cast<std::size_t>(count);
  }
  return 0;
}

RecentLoad::RecentLoad(const settings::CollectorSettings& settings, std::span<const Index* const> indices)
    : collectors_(settings, [](std::string_view /*said at each sample*/) {}) {
  for (const Index* index : indices) {
    const Index* const busy_index = busy_index_for(*index);
    if (busy_index == nullptr) continue;
    looks_[index] = looks_[busy_index] = {};
    index->read({collectors_});
  }
}

const Index* RecentLoad::busy_index_for(const Index& index) {
  return index.name.starts_with("disk")  ? find_index("diskut")
         : index.name.starts_with("ssd") ? find_index("ssdut")
         : index.name.starts_with("nfs") ? find_index("nfsawait")
                                         : nullptr;
}

void RecentLoad::look(const std::string& root, TimePoint now) {
  collectors_.collect(root, now);
  for (auto& [index, values] : looks_) {
    const std::optional<double> value = index->read({collectors_}).value;
    value ? values.push_back(*value) : values.clear();
    if (std::ssize(values) > kLooksIfUneven) values.pop_front();
  }
}

Duration RecentLoad::time_to_next_look(const Index& busy_index, double busy_before) const {
  const std::deque<double>& values = looks_.at(&busy_index);
  // The first look of a rise may have seen only a part of it.
  const bool may_rise =
      !values.empty() &&
      points_of(busy_index, values.back()) - points_of(busy_index, busy_before) >= kSharpRisePoints / 2;
  return may_rise ? kTimeBetweenCloseLooks : health::Watch::kUsualPeriod;
}

std::optional<double> RecentLoad::after_rise(const Index& index, double busy_before) const {
  const std::deque<double>& values = looks_.at(&index);
  const Index& busy_index = *busy_index_for(index);
  std::deque<double> points = looks_.at(&busy_index);
  for (double& each : points) each = points_of(busy_index, each);
  const std::size_t count =
      std::min(values.size(), looks_of_rise(points, points_of(busy_index, busy_before)));
  if (count == 0) return std::nullopt;
  return std::accumulate(values.end() - static_cast<std::ptrdiff_t>(count), values.end(), 0.0) /
         static_cast<double>(count);
}

}  // namespace nodeward::elim
