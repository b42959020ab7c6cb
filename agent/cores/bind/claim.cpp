#include "agent/cores/bind/claim.hpp"

#include "agent/base/text.hpp"

namespace nodeward::bind {
namespace {

using planner::Plan;

constexpr std::string_view kMagic = "nodeward-claim";
constexpr std::string_view kVersion = "1";
constexpr std::size_t kMaxHolders = std::size_t{4} * kMaxTasks;  // ranks may be restarted

std::string field_of(const IdSet& ids) { return ids.empty() ? "-" : ids.ranges(); }

// Reads a line's fields in turn, and remembers whether all were well-formed.
struct Fields {
  std::string_view rest;
  bool ok = true;

  IdSet ids() {
    const std::string_view word = take_word(rest);
    auto parsed = IdSet::parse(word == "-" ? "" : word);
    ok &= !word.empty() && parsed;
    return std::move(parsed).value_or({});
  }
  template <typename T>
  T number() {
    const auto parsed = parse_integer<T>(take_word(rest));
    ok &= parsed.has_value();
    return parsed.value_or(0);
  }
};

planner::TaskPlan parse_task(Fields& fields) {
  planner::TaskPlan task{fields.ids(), fields.ids(), fields.ids(), fields.ids()};
  const auto policy = resreq::parse_memory_policy(take_word(fields.rest));
  fields.ok &= policy && !task.cpus.empty();
  task.policy = policy.value_or(resreq::MemoryPolicy::none);
  return task;
}

Holder parse_holder(Fields& fields, std::size_t tasks) {
  const std::string_view rank = take_word(fields.rest);
  const Holder holder{
      parse_integer<std::size_t>(rank),
      {fields.number<pid_t>(), fields.number<std::uint64_t>(), fields.number<std::uint64_t>(),
       fields.number<std::uint64_t>(), fields.number<int>(), fields.number<int>(), fields.number<int>()}};
  // A pid below 1 would address process groups, and a value of 0 would match any lowered semaphore.
  fields.ok &= (holder.rank ? *holder.rank < tasks : rank == "all") && holder.identity.pid > 0 &&
               (holder.identity.semaphore_set < 0 || holder.identity.semaphore_value > 0);
  return holder;
}

bool read_line(std::string_view line, Claim& claim) {
  const std::string_view key = take_until(line, ' ');
  Fields fields{line};
  if (key == "boot") claim.boot_id = line;
  if (key == "launch") claim.launch = line;
  if (key == "command") claim.command = printable(line);
  if (key == "mask") claim.mask = fields.ids();
  if (key == "within") claim.within.emplace_back(line);
  if (key == "memory") claim.memory_mb_per_task = fields.number<std::uint64_t>();
  if (key == "task") claim.plan.push_back(parse_task(fields));
  if (key == "holder") claim.holders.push_back(parse_holder(fields, claim.plan.size()));
  // Other keys are left for later releases to add.
  return fields.ok && claim.plan.size() <= kMaxTasks && claim.holders.size() <= kMaxHolders;
}

enum class RankStage { unstarted, ended, running };

std::vector<RankStage> stages(const Claim& claim) {
  std::vector<RankStage> by_rank(claim.plan.size());
  RankStage of_all = RankStage::unstarted;
  for (const Holder& holder : claim.holders) {
    RankStage& stage = holder.rank ? by_rank.at(*holder.rank) : of_all;
    stage = std::max(stage, holder.is_alive ? RankStage::running : RankStage::ended);
  }
  for (RankStage& stage : by_rank) stage = std::max(stage, of_all);
  return by_rank;
}

Plan tasks_where(const Claim& claim, bool (*wanted)(RankStage)) {
  Plan tasks;
  const std::vector<RankStage> by_rank = stages(claim);
  for (std::size_t rank = 0; rank < by_rank.size(); ++rank) {
    if (wanted(by_rank[rank])) tasks.push_back(claim.plan[rank]);
  }
  return tasks;
}

}  // namespace

bool Claim::is_alive() const { return std::ranges::any_of(holders, &Holder::is_alive); }
bool Claim::has_started(std::size_t rank) const { return stages(*this).at(rank) != RankStage::unstarted; }
bool Claim::is_running(std::size_t rank) const { return stages(*this).at(rank) == RankStage::running; }

Plan Claim::unstarted_tasks() const {
  return tasks_where(*this, [](RankStage stage) { return stage == RankStage::unstarted; });
}

Plan Claim::held_tasks() const {
  return is_alive() ? tasks_where(*this, [](RankStage stage) { return stage != RankStage::ended; }) : Plan{};
}

IdSet Claim::held_cpus() const {
  // This runs for every claim while the ledger is locked, and most have one task.
  if (plan.size() == 1) return is_alive() ? plan.front().held() : IdSet{};
  return union_of(held_tasks()).held();
}

std::string to_text(const Claim& claim) {
  std::string text = formatted("{} {}\nboot {}\nlaunch {}\ncommand {}\nmask {}\nmemory {}\n", kMagic,
                               kVersion, claim.boot_id, claim.launch, printable(claim.command),
                               field_of(claim.mask), claim.memory_mb_per_task);
  for (const std::string& outer : claim.within) text += formatted("within {}\n", outer);
  for (const planner::TaskPlan& task : claim.plan) {
    text += formatted("task {} {} {} {} {}\n", field_of(task.allocated), field_of(task.cpus),
                      field_of(task.reserved), field_of(task.nodes), to_string(task.policy));
  }
  for (const Holder& holder : claim.holders) text += to_text(holder);
  return text;
}

std::string to_text(const Holder& holder) {
  const ProcessIdentity& who = holder.identity;
  return formatted("holder {} {} {} {} {} {} {} {}\n", holder.rank ? std::to_string(*holder.rank) : "all",
                   who.pid, who.start_ticks, who.pid_namespace, who.ipc_namespace, who.semaphore_set,
                   who.semaphore, who.semaphore_value);
}

std::optional<Claim> parse_claim(std::string_view text) {
  if (take_until(text, ' ') != kMagic || take_until(text, '\n') != kVersion) return std::nullopt;
  // A line without its newline is still being appended.
  text = text.substr(0, text.rfind('\n') + 1);
  Claim claim;
  while (!text.empty()) {
    if (!read_line(take_until(text, '\n'), claim)) return std::nullopt;
  }
  if (claim.plan.empty() || claim.holders.empty()) return std::nullopt;
  return claim;
}

bool is_other_version(std::string_view text) {
  if (take_until(text, ' ') != kMagic) return false;
  const std::string_view version = take_until(text, '\n');
  return is_digits(version) && version != kVersion;
}

// Release 0.1.0 reads only entries whose names are made of letters, digits and `_`.
std::string summary_for_name(const Claim& claim) {
  constexpr std::size_t kLongestSummary = 200;
  const auto in_name = [](const IdSet& ids) {
    return replace_all(replace_all(ids.ranges(), "-", "t"), ",", "c");
  };
  if (!claim.within.empty() || (claim.memory_mb_per_task > 0 && claim.plan.size() > 1)) return "";
  const planner::TaskPlan all = union_of(claim.plan);
  const std::string summary = formatted("_{}_{}_{}_{}", in_name(all.held()), in_name(all.nodes),
                                        claim.memory_mb_per_task, hash_of_launch(claim.launch));
  return summary.size() <= kLongestSummary ? summary : "";
}

std::optional<IdSet> parse_ids_in_name(std::string_view text) {
  std::string list{text};
  std::ranges::replace(list, 't', '-');
  std::ranges::replace(list, 'c', ',');
  Result<IdSet> ids = IdSet::parse(list);
  return ids ? std::optional{std::move(*ids)} : std::nullopt;
}

std::optional<ClaimSummary> summary_in_name(std::string_view name) {
  take_until(name, '_');
  auto cpus = parse_ids_in_name(take_until(name, '_'));
  const std::string_view nodes = take_until(name, '_');
  const auto memory_mb = parse_integer<std::uint64_t>(take_until(name, '_'));
  const auto launch_hash = parse_integer<std::uint32_t>(name);
  if (!cpus || !memory_mb || !launch_hash) return std::nullopt;
  return ClaimSummary{std::move(*cpus), nodes, *memory_mb, *launch_hash};
}

std::uint32_t hash_of_launch(std::string_view launch) {
  return static_cast<std::uint32_t>(std::hash<std::string_view>{}(launch));
}

}  // namespace nodeward::bind
