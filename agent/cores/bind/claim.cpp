#include "agent/cores/bind/claim.hpp"

#include "agent/base/text.hpp"

namespace nodeward::bind {
namespace {

using planner::Plan;

constexpr std::string_view kMagic = "nodeward-claim";
constexpr std::string_view kVersion = "1";
constexpr std::string_view kNamePrefix = "claim.";
constexpr std::string_view kClosedKey = "closed ";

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

// A line that is not well-formed is of a writer that was killed halfway, and is passed over.
void read_holder(Fields fields, Claim& claim) {
  const std::string_view rank = take_word(fields.rest);
  Holder holder{
      parse_integer<std::size_t>(rank),
      {fields.number<pid_t>(), fields.number<std::uint64_t>(), fields.number<std::uint64_t>(),
       fields.number<std::uint64_t>(), fields.number<int>(), fields.number<int>(), fields.number<int>()}};
  if (!fields.rest.empty()) {
    holder.identity.serial = fields.number<std::uint64_t>();
    holder.is_asking = !take_word(fields.rest).starts_with(kGrantedMark);
  }
  // A pid below 1 would address process groups, and a value of 0 would match any lowered semaphore.
  if (fields.ok && (holder.rank ? *holder.rank < claim.plan.size() : rank == "all") &&
      holder.identity.pid > 0 && (holder.identity.semaphore_set < 0 || holder.identity.semaphore_value > 0))
    claim.holders.push_back(holder);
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
  if (key == "holder") read_holder(fields, claim);
  // Other keys are left for later releases to add.
  return fields.ok && claim.plan.size() <= kMaxTasks && claim.holders.size() <= kMaxHolders;
}

enum class RankStage { unstarted, ended, running };

std::vector<RankStage> stages(const Claim& claim) {
  std::vector<RankStage> by_rank(claim.plan.size());
  RankStage of_all = RankStage::unstarted;
  for (const Holder& holder : claim.holders) {
    if (holder.is_asking && !holder.is_alive) continue;
    RankStage& stage = holder.rank ? by_rank.at(*holder.rank) : of_all;
    stage = std::max(stage, holder.is_alive ? RankStage::running : RankStage::ended);
  }
  for (RankStage& stage : by_rank) stage = std::max(stage, of_all);
  return by_rank;
}

// For each rank, whether it has had a granted holder.
std::vector<bool> started_ranks(const Claim& claim) {
  std::vector<bool> started(claim.plan.size());
  for (const Holder& holder : claim.holders) {
    if (holder.is_asking) continue;
    if (!holder.rank) return std::vector<bool>(claim.plan.size(), true);
    started.at(*holder.rank) = true;
  }
  return started;
}

}  // namespace

bool Claim::is_alive() const { return std::ranges::any_of(holders, &Holder::is_alive); }

bool Claim::is_asking() const {
  return std::ranges::any_of(holders,
                             [](const Holder& holder) { return holder.is_asking && holder.is_alive; });
}

bool Claim::was_granted() const { return !std::ranges::all_of(holders, &Holder::is_asking); }
bool Claim::has_started(std::size_t rank) const { return started_ranks(*this).at(rank); }
bool Claim::has_unstarted_tasks() const { return contains(started_ranks(*this), false); }

IdSet Claim::cpus_to_check(Rank rank) const {
  const std::vector<bool> started = started_ranks(*this);
  IdSet cpus;
  for (std::size_t task = 0; task < plan.size(); ++task) {
    if (!started[task] || rank.value_or(task) == task) (cpus |= plan[task].allocated) |= plan[task].reserved;
  }
  return cpus;
}

Plan Claim::held_tasks() const {
  Plan tasks;
  const std::vector<RankStage> by_rank = is_alive() ? stages(*this) : std::vector<RankStage>{};
  for (std::size_t rank = 0; rank < by_rank.size(); ++rank) {
    if (by_rank[rank] != RankStage::ended) tasks.push_back(plan[rank]);
  }
  return tasks;
}

IdSet Claim::held_cpus() const {
  // This runs for every claim, and most have one task.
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
  return formatted("holder {} {} {} {} {} {} {} {} {} {}\n",
                   holder.rank ? std::to_string(*holder.rank) : "all", who.pid, who.start_ticks,
                   who.pid_namespace, who.ipc_namespace, who.semaphore_set, who.semaphore,
                   who.semaphore_value, who.serial, holder.is_asking ? kAskingMark : kGrantedMark);
}

std::string closing_line(std::size_t size) { return formatted("\n{}{}\n", kClosedKey, size); }

std::optional<Claim> parse_claim(std::string_view text) {
  const char* const start = text.data();
  if (take_until(text, ' ') != kMagic || take_until(text, '\n') != kVersion) return std::nullopt;
  // A line without its newline is still being appended.
  text = text.substr(0, text.rfind('\n') + 1);
  Claim claim;
  while (!text.empty()) {
    const std::string_view line = take_until(text, '\n');
    const bool is_closed =
        line.starts_with(kClosedKey) &&
        parse_integer<std::ptrdiff_t>(line.substr(kClosedKey.size())) == line.data() - start - 1;
    if (is_closed || !read_line(line, claim)) return std::nullopt;
  }
  if (claim.plan.empty()) return std::nullopt;
  return claim;
}

bool is_other_version(std::string_view text) {
  if (take_until(text, ' ') != kMagic) return false;
  const std::string_view version = take_until(text, '\n');
  return is_digits(version) && version != kVersion;
}

std::string claim_name(std::uint64_t random, std::string_view launch) {
  const bool can_be_named = !launch.empty() && std::ranges::all_of(launch, is_name_char);
  return formatted("{}{:016x}{}{}", kNamePrefix, random, can_be_named ? "_" : "", can_be_named ? launch : "");
}

bool is_claim_name(std::string_view name) {
  return name.starts_with(kNamePrefix) && std::ranges::all_of(name.substr(kNamePrefix.size()), is_name_char);
}

bool names_launch(std::string_view name, std::string_view launch) {
  take_until(name, '_');
  return name == launch;
}

}  // namespace nodeward::bind
