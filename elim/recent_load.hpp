// The load of the disks and of NFS over the last few seconds, to tell a lasting rise from a short burst.
#pragma once

#include <deque>
#include <map>

#include "elim/indices.hpp"

namespace nodeward::elim {

// `busy_percents` are successive looks, the latest last. Returns how many of the latest show a sharp and
// lasting rise above `before`, or 0. Pure.
std::size_t looks_of_rise(const std::deque<double>& busy_percents, double before);

class RecentLoad {
 public:
  // It looks only at the sources of those indices.
  RecentLoad(const settings::CollectorSettings& settings, std::span<const Index* const> indices);

  // The index that tells how busy the source of `index` is: busy % for disks, and the wait for NFS. Null for
  // others.
  static const Index* busy_index_for(const Index& index);

  void look(const std::string& root, TimePoint now);
  // Waking up costs more than the look. So the looks come close together only once one has seen a rise.
  [[nodiscard]] Duration time_to_next_look(const Index& busy_index, double busy_before) const;
  // The recent mean of a disk index, if the busy % of its disks has risen above `busy_before`.
  [[nodiscard]] std::optional<double> after_rise(const Index& index, double busy_before) const;

 private:
  collectors::CollectorSet collectors_;
  std::map<const Index*, std::deque<double>> looks_;
};

}  // namespace nodeward::elim
