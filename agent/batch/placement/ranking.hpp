// order[]: host preference, then each key in turn, then configuration order.
#pragma once

#include <span>

#include "agent/batch/placement/offer.hpp"
#include "agent/batch/placement/place.hpp"

namespace nodeward::placement {

class Ranking {
 public:
  static Result<Ranking> of(const Snapshot& snapshot, const Request& request);

  [[nodiscard]] std::size_t width() const { return keys().size(); }
  void prefetch(std::size_t host) const;
  // Appends width() numbers, of which lower is better.
  void append_keys(std::size_t host, std::vector<double>& numbers) const;

 private:
  struct Key {
    std::size_t resource = 0;
    double sign = 1;
  };

  explicit Ranking(const Snapshot& snapshot) : snapshot_(&snapshot) {}
  [[nodiscard]] std::span<const Key> keys() const;

  const Snapshot* snapshot_;
  std::vector<Key> given_;
};

// Offers, best first. They are sorted in place, and only as far as anyone looks: most jobs need few hosts.
class SortedOffers {
 public:
  // Keeps the order that they have.
  explicit SortedOffers(std::span<Offer> offers) : offers_(offers), sorted_(offers.size()) {}
  SortedOffers(std::span<Offer> offers, const Ranking& ranking);

  [[nodiscard]] std::size_t size() const { return offers_.size(); }
  Offer& operator[](std::size_t position) {
    if (position >= sorted_) sort_past(position);
    return offers_[position];
  }
  void sort_all() {
    if (sorted_ < size()) sort_past(size() - 1);
  }

 private:
  void sort_past(std::size_t position);

  std::span<Offer> offers_;
  std::size_t sorted_;
  std::size_t width_ = 0;
  std::vector<double> keys_;
};

}  // namespace nodeward::placement
