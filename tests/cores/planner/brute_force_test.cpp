// The planner against a search that knows only CPUs and the words of the manual, on small random machines.
#include <bit>
#include <functional>
#include <random>

#include "agent/cores/planner/near.hpp"
#include "tests/support/support.hpp"

namespace nodeward::planner {
namespace {

using resreq::Affinity;
using resreq::MemoryPolicy;
using Bits = std::uint32_t;  // a set of CPUs; on these machines a CPU's id is its place

struct Dice {
  std::mt19937 engine;
  int between(int minimum, int maximum) {
    return minimum + static_cast<int>(engine() % static_cast<unsigned>(maximum - minimum + 1));
  }
  bool one_in(int count) { return between(1, count) == 1; }
  Level level(Level minimum) {
    return static_cast<Level>(between(static_cast<int>(minimum), static_cast<int>(Level::numa)));
  }
};

// Uneven, and nested either way round.
Machine random_machine(Dice& dice) {
  Machine machine;
  const bool sockets_outside = dice.one_in(2);
  std::size_t outer = 0;
  std::size_t inner = 0;
  const auto cpus = static_cast<std::size_t>(dice.between(4, 12));
  for (std::size_t core = 0; machine.cpus.size() < cpus; ++core) {
    if (core > 0 && dice.one_in(2)) {
      ++inner;
      outer += dice.one_in(2) ? 1U : 0U;
    }
    const auto [socket, numa] = sockets_outside ? std::pair{outer, inner} : std::pair{inner, outer};
    for (int thread = dice.between(1, 2); thread > 0; --thread)
      machine.cpus.push_back({static_cast<int>(machine.cpus.size()), core, inner, socket, numa});
  }
  machine.socket_ids.resize(machine.cpus.back().socket + 1);
  for (int id = 0; id <= static_cast<int>(machine.cpus.back().numa); ++id) {
    machine.domains.push_back({id, {id}, {}});
    machine.nodes.push_back({id, static_cast<std::uint64_t>(dice.between(1, 6)) * 100});
  }
  return machine;
}

Request random_request(Dice& dice) {
  Affinity wanted{.unit = dice.one_in(8) ? dice.level(Level::socket) : static_cast<Level>(dice.between(0, 1)),
                  .units_per_group = dice.between(1, 3),
                  .groups = dice.one_in(2) ? 1 : dice.between(1, 3),
                  .distribute = static_cast<resreq::Distribution>(dice.between(0, 2))};
  if (const Level same = dice.level(Level::core);
      same != wanted.unit && (same != Level::core || wanted.unit == Level::thread) && dice.one_in(2))
    wanted.same = same;
  if (!dice.one_in(3))
    wanted.exclusive = {dice.level(Level::core), dice.one_in(2), dice.one_in(2), dice.one_in(4)};
  if (wanted.distribute == resreq::Distribution::pack && dice.one_in(4))
    wanted.pack_into_one = dice.level(Level::socket);
  Request request{wanted, dice.between(1, 3)};
  if (wanted.unit <= Level::core && dice.one_in(4)) {
    request.affinity.membind = MemoryPolicy::localonly;
    request.memory_mb_per_task = 100.0 * dice.between(1, 2) * wanted.units_per_group * wanted.groups;
  }
  return request;
}

Bits bits_of(const IdSet& ids) { return ids.empty() ? 0 : static_cast<Bits>(ids.words().front()); }

class BruteForce {
 public:
  BruteForce(const Machine& machine, const Request& request, const HostState& state)
      : machine_(machine), request_(request), wanted_(request.affinity), busy_(bits_of(state.busy_cpus)) {
    for (const Level level : {Level::thread, Level::core, Level::socket, Level::numa}) {
      auto& objects = objects_.emplace_back();
      for (const auto& members : machine.members(level)) {
        Bits& bits = objects.emplace_back();
        for (const std::size_t cpu : members) bits |= Bits{1} << cpu;
      }
    }
    for (const Bits object : objects(wanted_.unit)) {
      const Bits usable = object & bits_of(state.allowed_cpus);
      if (usable != 0 && (object & busy_) == 0) units_.push_back(usable);
    }
  }

  // The fewest NUMA nodes of any valid arrangement; 0 if there is none.
  int fewest_nodes() {
    int fewest = 0;
    search({}, [&](Bits used) {
      fewest = fewest == 0 ? count(Level::numa, used) : std::min(fewest, count(Level::numa, used));
    });
    return fewest;
  }

  // Whether some valid arrangement gives the tasks exactly these CPUs.
  bool allows(const std::vector<Bits>& tasks) {
    Bits all = 0;
    for (const Bits task : tasks) all |= task;
    bool found = false;
    search(tasks, [&](Bits used) { found |= used == all; });
    return found;
  }

  [[nodiscard]] int count(Level level, Bits cpus) const {
    return static_cast<int>(
        std::ranges::count_if(objects(level), [&](Bits object) { return (object & cpus) != 0; }));
  }

 private:
  [[nodiscard]] const std::vector<Bits>& objects(Level level) const {
    return objects_[static_cast<std::size_t>(level)];
  }

  [[nodiscard]] Bits widened(Bits cpus) const {
    Bits wide = 0;
    for (const Bits object : objects(wanted_.exclusive.value_or(resreq::Exclusive{}).level))
      wide |= (object & cpus) != 0 ? object : 0;
    return wide;
  }

  [[nodiscard]] bool is_valid(Bits used) const {
    if (wanted_.pack_into_one && count(*wanted_.pack_into_one, used) > 1) return false;
    const double mb_per_unit = request_.memory_mb_per_task / wanted_.groups / wanted_.units_per_group;
    return std::ranges::all_of(machine_.nodes, [&](const MemoryNode& node) {
      return count(wanted_.unit, used & objects(Level::numa)[static_cast<std::size_t>(node.id)]) *
                 mb_per_unit <=
             static_cast<double>(node.mb);
    });
  }

  [[nodiscard]] std::vector<Bits> possible_groups() const {
    std::vector<Bits> groups;
    for (Bits chosen = 0; chosen < Bits{1} << units_.size(); ++chosen) {
      if (std::popcount(chosen) != wanted_.units_per_group) continue;
      Bits cpus = 0;
      for (std::size_t unit = 0; unit < units_.size(); ++unit)
        cpus |= (chosen >> unit & 1U) != 0 ? units_[unit] : 0;
      const bool meets_others =
          wanted_.exclusive && wanted_.exclusive->all_jobs && (widened(cpus) & busy_) != 0;
      if (!meets_others && (!wanted_.same || count(*wanted_.same, cpus) == 1)) groups.push_back(cpus);
    }
    return groups;
  }

  void search(const std::vector<Bits>& confines, const std::function<void(Bits)>& found) {
    const resreq::Exclusive exclusive = wanted_.exclusive.value_or(resreq::Exclusive{});
    const std::vector<Bits> groups = possible_groups();
    // Each state is the CPUs of the finished tasks, and of the task in hand.
    std::set<std::pair<Bits, Bits>> states{{0, 0}};
    for (int step = 0; step < request_.tasks * wanted_.groups; ++step) {
      const Bits confine =
          confines.empty() ? ~Bits{0} : confines[static_cast<std::size_t>(step / wanted_.groups)];
      std::set<std::pair<Bits, Bits>> next;
      for (const auto& [earlier, own] : states) {
        const Bits closed = ~confine | earlier | own | (exclusive.in_job ? widened(earlier) : 0) |
                            (exclusive.in_task ? widened(own) : 0);
        for (const Bits group : groups) {
          if ((group & closed) != 0) continue;
          next.insert((step + 1) % wanted_.groups == 0 ? std::pair{earlier | own | group, Bits{0}}
                                                       : std::pair{earlier, own | group});
        }
      }
      states = std::move(next);
    }
    for (const auto& [used, nothing] : states) {
      if (is_valid(used)) found(used);
    }
  }

  const Machine& machine_;
  const Request& request_;
  const Affinity& wanted_;
  Bits busy_;
  std::vector<std::vector<Bits>> objects_;
  std::vector<Bits> units_;
};

// Each rank wants the CPUs of a random core, socket or domain. Returns whether all got cores there.
bool check_near(Dice& dice, const Machine& machine, const Request& request, const HostState& state) {
  std::vector<IdSet> wanted;
  for (int rank = 0; rank < request.tasks; ++rank)
    wanted.push_back(machine.widened({dice.between(0, machine.cpus.back().id)}, dice.level(Level::core)));
  BruteForce brute{machine, request, state};
  const Result<Plan> planned = plan_near(machine, request, state, wanted);
  EXPECT_EQ(static_cast<bool>(planned), brute.fewest_nodes() > 0) << error_of(planned);
  if (!planned) return false;
  std::vector<Bits> tasks;
  bool are_beside = true;
  for (const TaskPlan& task : *planned) {
    are_beside &= is_beside(machine, task, wanted[tasks.size()], request.affinity.unit);
    tasks.push_back(bits_of(task.allocated));
  }
  EXPECT_TRUE(std::ssize(tasks) == request.tasks && brute.allows(tasks));

  // Where the ranks' places are the same or apart, and no rule ties one rank to another, nothing is missed.
  const auto is_apart = [&](const IdSet& one) {
    return std::ranges::all_of(wanted,
                               [&](const IdSet& other) { return other == one || !other.overlaps(one); });
  };
  const Affinity& affinity = request.affinity;
  if (are_beside || !std::ranges::all_of(wanted, is_apart) || affinity.exclusive || affinity.pack_into_one ||
      affinity.same || affinity.unit > Level::core || request.memory_mb_per_task > 0)
    return are_beside;
  const auto has_room_there = [&](const IdSet& cpus) {
    HostState there = state;
    there.allowed_cpus = there.allowed_cpus & cpus;
    const Request part{affinity, static_cast<int>(std::ranges::count(wanted, cpus))};
    return BruteForce{machine, part, there}.fewest_nodes() > 0;
  };
  EXPECT_FALSE(std::ranges::all_of(wanted, has_room_there));
  return false;
}

// Returns whether the request fits.
bool check_seed(unsigned seed, bool has_devices) {
  Dice dice{std::mt19937{seed}};
  const Machine machine = random_machine(dice);
  const Request request = random_request(dice);
  HostState state = idle_state(machine);
  state.between_jobs = static_cast<resreq::Distribution>(dice.between(0, 2));
  for (const Cpu& cpu : machine.cpus) {
    if (dice.one_in(12)) state.busy_cpus.add(cpu.id);
    if (dice.one_in(16)) state.allowed_cpus = state.allowed_cpus - IdSet{cpu.id};
  }
  SCOPED_TRACE(formatted("seed {}: {} tasks of {}", seed, request.tasks, to_string(request.affinity)));

  if (has_devices) return check_near(dice, machine, request, state);

  BruteForce brute{machine, request, state};
  const int fewest_nodes = brute.fewest_nodes();
  const Result<Plan> planned = plan(machine, request, state);
  EXPECT_EQ(static_cast<bool>(planned), fewest_nodes > 0) << error_of(planned);
  if (!planned) {
    EXPECT_THAT(error_of(planned), HasSubstr(": needs "));
    return false;
  }
  std::vector<Bits> tasks;
  for (const TaskPlan& task : *planned) tasks.push_back(bits_of(task.allocated));
  EXPECT_TRUE(std::ssize(tasks) == request.tasks && brute.allows(tasks));
  if (request.affinity.distribute == resreq::Distribution::pack) {
    EXPECT_EQ(brute.count(Level::numa, bits_of(union_of(*planned).allocated)), fewest_nodes);
  }
  return true;
}

double share_that_fits(bool has_devices) {
  const char* const more = std::getenv("NODEWARD_SEEDS");
  const unsigned seeds = more != nullptr ? static_cast<unsigned>(std::stoul(more)) : 10000;
  double fitted = 0;
  for (unsigned seed = 0; seed < seeds && !testing::Test::HasFailure(); ++seed)
    fitted += check_seed(seed, has_devices) ? 1 : 0;
  return fitted / seeds;
}

TEST(Planner, AgreesWithBruteForceOnFitAndOnTheFewestNodes) { EXPECT_NEAR(share_that_fits(false), 0.5, 0.3); }

TEST(Planner, NearDevicesKeepsEveryClauseAndFailsOnlyWhereNothingFits) {
  EXPECT_NEAR(share_that_fits(true), 0.4, 0.35);
}

}  // namespace
}  // namespace nodeward::planner
