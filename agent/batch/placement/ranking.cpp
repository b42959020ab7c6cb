#include "agent/batch/placement/ranking.hpp"

#include <array>

#include "agent/base/text.hpp"
#include "agent/batch/placement/values.hpp"

namespace nodeward::placement {

Result<Ranking> Ranking::of(const Snapshot& snapshot, const Request& request) {
  Ranking ranking{snapshot};
  for (const resreq::Order::Key& key : request.requirement.order.keys) {
    const std::size_t position = NW_TRY(known_resource(snapshot, key.resource));
    const config::Resource& resource = snapshot.resources[position];
    if (resource.type == config::Resource::Type::string)
      return fail("order[] takes numbers, and {} is a string", quote(resource.name));
    // A resource that is named twice cannot break a tie the second time.
    if (std::ranges::find(ranking.given_, position, &Key::resource) != ranking.given_.end()) continue;
    const bool lowest_first = resource.increasing && resource.type == config::Resource::Type::numeric;
    ranking.given_.push_back({position, lowest_first != key.reversed ? 1.0 : -1.0});
  }
  return ranking;
}

std::span<const Ranking::Key> Ranking::keys() const {
  static constexpr std::array<Key, 2> kUsual{{{config::kR15s, 1}, {config::kPg, 1}}};
  return given_.empty() ? std::span<const Key>{kUsual} : given_;
}

void Ranking::prefetch(std::size_t host) const {
  for (const Key& key : keys()) placement::prefetch(snapshot_->hosts[host].levels[key.resource]);
}

void Ranking::append_keys(std::size_t host, std::vector<double>& numbers) const {
  for (const Key& key : keys()) {
    const auto value = value_of(*snapshot_, snapshot_->hosts[host], key.resource);
    numbers.push_back(value ? *value * key.sign : kEndless);
  }
}

SortedOffers::SortedOffers(std::span<Offer> offers, const Ranking& ranking) : SortedOffers(offers) {
  if (offers.size() < 2) return;
  sorted_ = 0;
  width_ = ranking.width();
  keys_.reserve(offers.size() * width_);
  constexpr std::size_t kAhead = 16;
  for (std::size_t i = 0; i < offers.size(); ++i) {
    if (i + kAhead < offers.size()) ranking.prefetch(offers[i + kAhead].host);
    offers[i].row = static_cast<std::uint32_t>(keys_.size());
    ranking.append_keys(offers[i].host, keys_);
  }
}

void SortedOffers::sort_past(std::size_t position) {
  const auto is_better = [&](const Offer& a, const Offer& b) {
    if (a.preference != b.preference) return a.preference > b.preference;
    for (std::size_t key = 0; key < width_; ++key) {
      if (keys_[a.row + key] != keys_[b.row + key]) return keys_[a.row + key] < keys_[b.row + key];
    }
    return a.host < b.host;
  };
  constexpr std::size_t kGrowth = 16;
  const std::span<Offer> rest = offers_.subspan(sorted_);
  const std::size_t end = std::min(size(), std::max(kGrowth * kGrowth / 4, position * kGrowth));
  const auto last = rest.begin() + static_cast<std::ptrdiff_t>(end - sorted_);
  std::nth_element(rest.begin(), last, rest.end(), is_better);
  std::sort(rest.begin(), last, is_better);
  sorted_ = end;
}

}  // namespace nodeward::placement
