// The tests that each host must pass by itself, before rusage[] and affinity[] count its slots.
#pragma once

#include "agent/batch/placement/offer.hpp"
#include "agent/batch/placement/selection.hpp"

namespace nodeward::placement {

// In the order of testing.
enum class FilterResult {
  not_chosen,
  not_first,  // a job on one host, with hosts marked `!`
  closed,
  in_no_unit,
  not_selected,
  lacks_same,
  not_alone,
  unit_not_alone,
  full,
  no_affinity,
  passes,
};

// The effect of span[]. A job with fixed hosts has no rule.
struct SpanRule {
  enum class Kind { anywhere, one_host, tiles, blocks };

  Kind kind = Kind::anywhere;
  int step = 1;  // of blocks

  static Result<SpanRule> of(const Request& request);
};

// Points into the snapshot and the request.
class HostFilter {
 public:
  // Fails for whatever check() refuses outside order[] and rusage[].
  static Result<HostFilter> of(const Snapshot& snapshot, const Request& request);

  [[nodiscard]] FilterResult judge(std::size_t position) const;
  // For a host that passes.
  [[nodiscard]] Offer offer(std::size_t position) const;

  [[nodiscard]] const Selection& selection() const { return selection_; }
  [[nodiscard]] const SpanRule& layout() const { return layout_; }
  [[nodiscard]] const std::vector<std::size_t>& same() const { return same_; }
  [[nodiscard]] std::optional<std::size_t> unit_level() const { return unit_level_; }
  // True where the job must start on a host marked `!`.
  [[nodiscard]] bool needs_first() const { return needs_first_; }

 private:
  HostFilter(const Snapshot& snapshot, const Request& request, Selection selection, SpanRule layout)
      : snapshot_(&snapshot), request_(&request), selection_(std::move(selection)), layout_(layout) {}

  Result<> read_same();
  Result<> read_units(const resreq::ComputeUnits& units);
  [[nodiscard]] int free_slots(const Host& host) const;
  [[nodiscard]] int tile_of(const Host& host) const;
  [[nodiscard]] bool lacks_same(const Host& host) const;

  const Snapshot* snapshot_;
  const Request* request_;
  Selection selection_;
  SpanRule layout_;
  std::vector<std::size_t> same_;
  std::optional<std::size_t> unit_level_;
  std::vector<bool> occupied_units_;  // empty without cu[excl]
  bool needs_first_ = false;
};

}  // namespace nodeward::placement
