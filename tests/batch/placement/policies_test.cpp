// Each cu[] policy against a search of every split, on seeded small clusters.
#include <algorithm>
#include <bit>
#include <random>

#include "agent/base/environment.hpp"
#include "agent/base/text.hpp"
#include "agent/batch/placement/spread.hpp"
#include "tests/support/support.hpp"

namespace nodeward::placement {
namespace {

using Preference = resreq::ComputeUnits::Preference;
using Split = std::vector<int>;  // slots for each unit, in configuration order

struct Dice {
  std::mt19937 random;
  int operator()(int minimum, int maximum) { return std::uniform_int_distribution{minimum, maximum}(random); }
};

unsigned seed_count() {
  return parse_integer<unsigned>(Environment::of_this_process().get("NODEWARD_SEEDS")).value_or(2000);
}

// Each unit has up to three hosts, of which some are closed.
struct SmallCluster {
  Snapshot snapshot{.resources = config::built_in_resources(), .unit_types = {"enclosure"}};
  Split free;
  int total = 0;

  SmallCluster(Dice& dice, int max_units) : free(static_cast<std::size_t>(dice(1, max_units))) {
    for (std::size_t unit = 0; unit < free.size(); ++unit) {
      snapshot.units.push_back({formatted("u{}", unit)});
      for (int count = dice(1, 3); count > 0; --count) {
        Host& host = snapshot.hosts.emplace_back(Host{.slots = 4, .free = dice(0, 4), .unit = unit});
        host.levels.resize(config::kBuiltInCount);
        host.texts.resize(config::kBuiltInCount);
        if (dice(0, 7) == 0) host.status = placement::HostStatus::closed_by_administrator;
        free[unit] += host.status == HostStatus::ok ? host.free : 0;
      }
      total += free[unit];
    }
    std::ranges::shuffle(snapshot.hosts, dice.random);
  }

  [[nodiscard]] std::optional<Placement> placed(const Request& request) const {
    auto placement = place(snapshot, request);
    EXPECT_EQ(placement.has_value(), explain(snapshot, request).empty());
    for (const HostShare& share : placement ? placement->shares : std::vector<HostShare>{}) {
      const Host& host = snapshot.hosts[share.host];
      EXPECT_TRUE(host.status == HostStatus::ok && share.slots > 0 && share.slots <= host.free);
      EXPECT_EQ(std::ranges::count(placement->shares, share.host, &HostShare::host), 1);
    }
    return placement;
  }
};

struct Shape {
  int units = 0;
  int squares = 0;  // the larger, the fewer pairs cross units
  int minimum = 1000;
  int maximum = 0;
  int free = 0;
};

// Tries every split, and keeps the one that the policy's own words prefer.
class Exhaustive {
 public:
  Exhaustive(const Split& free, const resreq::ComputeUnits& rules, int slots)
      : free_(free), rules_(rules), slots_(slots), split_(free.size()) {
    for (std::size_t unit = 0; unit < free.size(); ++unit) order_.push_back(unit);
    const int sign = rules.preference == Preference::config     ? 0
                     : rules.preference == Preference::maxavail ? -1
                                                                : 1;
    std::ranges::stable_sort(order_, {}, [&](std::size_t unit) { return sign * free[unit]; });
    visit(0, slots);
  }

  Split best;

 private:
  void visit(std::size_t unit, int left) {
    if (unit + 1 == free_.size()) {
      split_[unit] = left;
      if (left <= free_[unit]) consider();
      return;
    }
    for (split_[unit] = 0; split_[unit] <= std::min(left, free_[unit]); ++split_[unit])
      visit(unit + 1, left - split_[unit]);
  }

  void consider() {
    Shape shape;
    for (std::size_t unit = 0; unit < free_.size(); ++unit) {
      if (const int share = split_[unit]; share > 0) {
        shape = {shape.units + 1, shape.squares + share * share, std::min(shape.minimum, share),
                 std::max(shape.maximum, share), shape.free + free_[unit]};
      }
    }
    if (shape.units > rules_.max_units.value_or(shape.units) ||
        shape.minimum < std::min(slots_, rules_.min_slots_per_unit.value_or(1)))
      return;
    if (const auto cost = cost_of(shape); cost && (best.empty() || *cost < best_cost_)) {
      best = split_;
      best_cost_ = *cost;
    }
  }

  [[nodiscard]] std::optional<std::vector<int>> cost_of(const Shape& shape) const {
    std::vector<int> cost;
    if (rules_.balanced) {
      cost = {shape.maximum - shape.minimum > 1 ? 1 : 0, shape.units, shape.squares};
    } else if (rules_.preference >= Preference::bestfit) {
      cost = {shape.units, -shape.squares, shape.free};
    } else {
      // First fit opens no unit while the earlier ones would do.
      const auto last =
          std::find_if(order_.rbegin(), order_.rend(), [&](std::size_t unit) { return split_[unit] > 0; });
      if (shape.free - free_[*last] >= slots_) return std::nullopt;
    }
    for (const std::size_t unit : order_) cost.push_back(split_[unit] > 0 ? 0 : 1);
    for (const std::size_t unit : order_) cost.push_back(-split_[unit]);
    return cost;
  }

  const Split& free_;
  const resreq::ComputeUnits& rules_;
  int slots_;
  std::vector<std::size_t> order_;
  Split split_;
  std::vector<int> best_cost_;
};

class UnitPolicy : public testing::TestWithParam<std::string> {
 protected:
  static Request request_for(int slots) {
    const std::string text = formatted("cu[{}]", GetParam());
    return {slots, slots, must(resreq::parse_requirement({&text, 1}))};
  }
};

TEST_P(UnitPolicy, AgreesWithBruteForce) {
  for (unsigned seed = 0, seeds = seed_count(); seed < seeds; ++seed) {
    Dice dice{std::mt19937{seed}};
    const SmallCluster cluster{dice, 5};
    Request request = request_for(dice(1, cluster.total + 1));
    resreq::ComputeUnits& rules = *request.requirement.compute_units;
    if (dice(0, 2) == 0) rules.max_units = dice(1, 4);
    if (dice(0, 2) == 0 && !rules.balanced) rules.min_slots_per_unit = dice(2, 5);
    if (dice(0, 4) == 0) request.max_slots += dice(1, 5);

    Split expected;
    for (int slots = request.max_slots; slots >= request.min_slots && expected.empty(); --slots)
      expected = Exhaustive{cluster.free, rules, slots}.best;
    const auto placement = cluster.placed(request);
    ASSERT_EQ(placement ? spread_of(cluster.snapshot, placement->shares, 0).slots : Split{}, expected)
        << "seed " << seed << ": " << request.min_slots << " of " << testing::PrintToString(cluster.free)
        << ' ' << to_string(request.requirement);
  }
}

// With no limit on units, a policy changes where a job goes and never whether it fits.
TEST_P(UnitPolicy, KeepsToSpanAndTheFirstHost) {
  for (unsigned seed = 0, seeds = seed_count(); seed < seeds; ++seed) {
    Dice dice{std::mt19937{seed}};
    const SmallCluster cluster{dice, 5};
    using enum resreq::Span::Kind;
    const auto kind = static_cast<resreq::Span::Kind>(dice(0, 2));
    const int step = kind == hosts ? 1 : dice(1, 4);
    Request request = request_for(kind == block ? step * dice(1, 4) : dice(1, kind == hosts ? 4 : 12));
    request.requirement.span = {kind, step};
    const bool needs_first = kind != ptile && dice(0, 1) == 0;
    for (std::size_t i = 0; needs_first && i < cluster.snapshot.hosts.size(); ++i)
      request.choices.push_back({true, dice(0, 1), i == 0 || dice(0, 5) == 0});
    const auto placement = cluster.placed(request);
    request.requirement.compute_units.reset();
    ASSERT_EQ(placement.has_value(), cluster.placed(request).has_value()) << "seed " << seed;
    if (!placement) continue;

    int left = request.min_slots;
    for (const HostShare& share : placement->shares) {
      const int expected = kind == hosts   ? left
                           : kind == ptile ? std::min(left, step)
                                           : share.slots / step * step;
      ASSERT_EQ(share.slots, expected) << "seed " << seed;
      left -= share.slots;
    }
    ASSERT_EQ(left, 0) << "seed " << seed;
    ASSERT_TRUE(!needs_first || request.choices[placement->shares.front().host].is_first) << "seed " << seed;
  }
}

INSTANTIATE_TEST_SUITE_P(Placement, UnitPolicy,
                         testing::Values("pref=config", "pref=minavail", "pref=maxavail", "pref=bestfit",
                                         "pref=compact", "pref=config:balance", "pref=minavail:balance",
                                         "pref=maxavail:balance"));

// The least count of racks, and then of enclosures, over every set of enclosures that holds the job.
std::pair<int, int> fewest_nested(const SmallCluster& cluster, int slots) {
  std::pair fewest{1000, 1000};
  for (unsigned set = 0; set < 1U << cluster.free.size(); ++set) {
    unsigned racks = 0;
    int free = 0;
    for (std::size_t unit = 0; unit < cluster.free.size(); ++unit) {
      if ((set >> unit & 1U) == 0) continue;
      racks |= 1U << *cluster.snapshot.units[unit].parent;
      free += cluster.free[unit];
    }
    if (free >= slots) fewest = std::min(fewest, {std::popcount(racks), std::popcount(set)});
  }
  return fewest;
}

TEST(NestedUnits, CompactUsesTheFewestRacksAndThenEnclosures) {
  for (unsigned seed = 0, seeds = seed_count(); seed < seeds; ++seed) {
    Dice dice{std::mt19937{seed}};
    SmallCluster cluster{dice, 9};
    if (cluster.total == 0) continue;
    Snapshot& snapshot = cluster.snapshot;
    snapshot.unit_types.emplace_back("rack");
    for (Unit& unit : snapshot.units)
      unit.parent = cluster.free.size() + static_cast<std::size_t>(dice(0, 3));
    snapshot.units.insert(snapshot.units.end(), 4, {.level = 1});
    Request request;
    request.min_slots = request.max_slots = dice(1, cluster.total);
    request.requirement.compute_units = {snapshot.unit_types[seed % 2], Preference::compact};
    const auto placement = cluster.placed(request);
    ASSERT_TRUE(placement) << "seed " << seed;
    const std::pair used{spread_of(snapshot, placement->shares, 1).units,
                         spread_of(snapshot, placement->shares, 0).units};
    ASSERT_EQ(used, fewest_nested(cluster, request.min_slots)) << "seed " << seed;
  }
}

}  // namespace
}  // namespace nodeward::placement
