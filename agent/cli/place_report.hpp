// What `nodeward place` prints.
#pragma once

#include <span>

#include "agent/batch/placement/place.hpp"

namespace nodeward::cli {

struct PlaceOutcome {
  std::string_view policy;  // under --compare
  std::optional<placement::Placement> placement;
  std::vector<placement::Obstacle> obstacles;
};

// `level` is that of the compute units to draw or count.
std::string outcome_text(const placement::Snapshot& snapshot, const PlaceOutcome& outcome, std::size_t level);
std::string outcome_json(const placement::Snapshot& snapshot, const PlaceOutcome& outcome, std::size_t level);
std::string comparison_text(const placement::Snapshot& snapshot, std::span<const PlaceOutcome> outcomes,
                            std::size_t level);
std::string comparison_json(const placement::Snapshot& snapshot, std::span<const PlaceOutcome> outcomes,
                            std::size_t level);

}  // namespace nodeward::cli
