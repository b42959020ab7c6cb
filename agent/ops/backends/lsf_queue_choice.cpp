#include "agent/ops/backends/lsf_queue_choice.hpp"

#include <cmath>

#include "agent/base/text.hpp"
#include "agent/lsf/resreq/sections.hpp"
#include "agent/lsf/syntax/host_pattern.hpp"

namespace nodeward::backends::lsf {
namespace {

constexpr std::size_t kMaxRefusalsShown = 5;
constexpr double kShortLimitMinutes = 240;  // how long a rollout waits for its script, by default

enum class Fitness { fit, doubtful, unlikely, unfit };

struct Candidate {
  const QueuePolicy* queue;
  Fitness fitness = Fitness::fit;
  std::string why;  // follows the queue's name; empty if there is nothing to say
  bool has_asked_bhosts = false;

  void lower_to(Fitness level, std::string cause) {
    if (level <= fitness) return;
    fitness = level;
    why = std::move(cause);
  }
};

// The first part of a queue's RES_REQ that a host may fail. Empty if there is none.
std::string demand_in(const std::string& requirement) {
  const auto sections = resreq::split_sections(requirement);
  if (!sections) return requirement;
  for (resreq::Section section : *sections) {
    const std::string_view text = trim(section.body.rest());
    const std::string body = replace_all(text, " ", "");
    const bool takes_any_host = body.empty() || body == "type==any" || body == "type==local";
    // Many queues have such a default. Its unit is the site's, which is usually MB.
    constexpr double kModestMemory = 4096;
    const bool reserves_only_memory =
        body.starts_with("mem=") && parse_number(body.substr(4)).value_or(HUGE_VAL) <= kModestMemory;
    if ((section.kind == resreq::SectionKind::select && !takes_any_host) ||
        (section.kind == resreq::SectionKind::rusage && !reserves_only_memory))
      return formatted("{}[{}]", to_string(section.kind), text);
  }
  return "";
}

void judge_users(Candidate& candidate, const std::string& user) {
  const std::vector<std::string_view> users = words(candidate.queue->users);
  if (!contains(users, "~" + user) && (users.empty() || contains(users, "all") || contains(users, user)))
    return;
  // LSF lets its administrators use any queue. A name that ends in "/" is a group.
  candidate.lower_to(contains(candidate.queue->users, '/') ? Fitness::doubtful : Fitness::unlikely,
                     formatted("has USERS that do not name {}", printable(user)));
}

Candidate judge(const QueuePolicy& queue, const QueueNeeds& needs) {
  Candidate candidate{&queue};
  const auto refuse = [&](std::string why) { candidate.lower_to(Fitness::unfit, std::move(why)); };
  if (!queue.status.starts_with("Open:")) refuse("is closed");
  if (!queue.objection.empty()) refuse(queue.objection);
  if (queue.is_interactive_only) refuse("takes only interactive jobs");
  if (queue.min_tasks > 1)
    refuse(formatted("takes no job of fewer than {} slots (TASKLIMIT)", queue.min_tasks));
  for (const BatchHost& host : needs.hosts) {
    if (queue.max_slots && host.slots > queue.max_slots)
      refuse(formatted("limits a job to {} slots (TASKLIMIT or a job limit), but {} has {}", *queue.max_slots,
                       host.name, host.slots.value_or(0)));
  }
  judge_users(candidate, needs.user);
  if (!needs.waits_for_gaps) return candidate;

  if (queue.status != "Open:Active")
    refuse(formatted("starts no jobs: its status is {}", printable(queue.status)));
  if (queue.has_window) candidate.lower_to(Fitness::doubtful, "starts jobs only within a time window");
  if (queue.has_load_threshold) candidate.lower_to(Fitness::doubtful, "has load thresholds");
  if (const std::string demand = demand_in(queue.requirement); !demand.empty())
    candidate.lower_to(Fitness::doubtful, formatted("requires {}", printable(demand)));
  return candidate;
}

// Lowers `candidate` by how many of `hosts` are not among the `suitable` names.
void judge_coverage(Candidate& candidate, const std::vector<BatchHost>& hosts,
                    const std::vector<std::string>& suitable, std::string_view rule) {
  std::vector<std::string_view> left_out;
  for (const BatchHost& host : hosts) {
    if (std::ranges::none_of(suitable,
                             [&](const std::string& name) { return syntax::same_host(name, host.name); }))
      left_out.push_back(host.name);
  }
  if (left_out.empty()) return;
  candidate.lower_to(left_out.size() == hosts.size() ? Fitness::unfit : Fitness::unlikely,
                     formatted("leaves out {} by its {}", left_out.front(), printable(rule)));
}

// The long form, because the short one shows a condensed group in place of its hosts.
Result<std::vector<std::string>> ask_for_hosts(const ProgramRunner& runner, const Argv& selection) {
  Argv argv{"bhosts", "-l"};
  argv.insert(argv.end(), selection.begin(), selection.end());
  const ProgramResult exit = NW_TRY(runner.run(argv));
  std::vector<std::string> names;
  if (finds_no_host(exit.output + exit.errors)) return names;
  for (const BatchHost& host : NW_TRY(parse_hosts(exit.output))) names.push_back(host.name);
  return names;
}

void judge_hosts(Candidate& candidate, const QueueNeeds& needs, const ProgramRunner& runner) {
  Argv listed;
  Argv excluded;
  bool has_all = candidate.queue->hosts.empty();
  for (std::string_view word : words(candidate.queue->hosts)) {
    word = word.substr(0, word.find_first_of("+!/"));  // a preference, or the mark of a group
    has_all |= word == "all" || word == "others";
    if (word.starts_with('~')) {
      excluded.emplace_back(word.substr(1));
    } else if (!contains(word, '@') && word != "allremote" && word != "none") {
      listed.emplace_back(word);
    }
  }
  Result<std::vector<std::string>> suitable = listed;
  if (has_all) {
    for (const BatchHost& host : needs.hosts) suitable->push_back(host.name);
  } else if (contains(candidate.queue->hosts, '/')) {
    suitable = ask_for_hosts(runner, listed);
  }
  const Result<std::vector<std::string>> left_out =
      !excluded.empty() && contains(candidate.queue->hosts, '/') ? ask_for_hosts(runner, excluded) : excluded;
  if (!suitable || !left_out) return candidate.lower_to(Fitness::doubtful, "has only some hosts");
  std::erase_if(*suitable, [&](const std::string& name) { return contains(*left_out, name); });
  judge_coverage(candidate, needs.hosts, *suitable, "HOSTS");
}

// A busy host may fail a requirement on its load only for now, so only idle hosts count.
void judge_requirement(Candidate& candidate, const QueueNeeds& needs, const ProgramRunner& runner) {
  const std::string demand = demand_in(candidate.queue->requirement);
  if (!needs.waits_for_gaps || !demand.starts_with("select[")) return;
  Result<std::vector<std::string>> suitable = ask_for_hosts(runner, {"-R", demand});
  if (!suitable) return;
  const bool suits_none_now = suitable->empty();
  for (const BatchHost& host : needs.hosts) {
    if (host.used_slots > 0 || host.status != placement::HostStatus::ok) suitable->push_back(host.name);
  }
  judge_coverage(candidate, needs.hosts, *suitable, "RES_REQ " + demand);
  if (suits_none_now)
    candidate.lower_to(Fitness::unlikely,
                       formatted("requires {}, which no host meets now", printable(demand)));
}

}  // namespace

Result<std::string> choose_queue(const std::vector<QueuePolicy>& queues, const QueueNeeds& needs,
                                 const Access& access) {
  std::vector<Candidate> candidates;
  candidates.reserve(queues.size());
  for (const QueuePolicy& queue : queues) candidates.push_back(judge(queue, needs));
  // Asking can only make a candidate worse, so only the best so far is asked about.
  for (;;) {
    std::ranges::stable_sort(candidates, {}, [](const Candidate& each) {
      return std::tuple{each.fitness, -each.queue->time_limit_minutes, each.queue->priority};
    });
    Candidate& best = candidates.front();
    if (best.fitness == Fitness::unfit || std::exchange(best.has_asked_bhosts, true)) break;
    judge_hosts(best, needs, access.runner);
    judge_requirement(best, needs, access.runner);
  }
  const Candidate& best = candidates.front();
  if (best.fitness == Fitness::unfit) {
    std::vector<std::string> refusals;
    for (const Candidate& each : std::span{candidates}.first(std::min(candidates.size(), kMaxRefusalsShown)))
      refusals.push_back(formatted("queue {} {}", quote(each.queue->name), each.why));
    return fail("{}; choose a queue that can run a job on a whole host with --queue", join(refusals, "; "));
  }
  if (best.fitness != Fitness::fit)
    access.warn(formatted("queue {} {}, so the job that waits for a host's gap may not start",
                          quote(best.queue->name), best.why));
  if (best.queue->time_limit_minutes < kShortLimitMinutes)
    access.warn(formatted("queue {} ends a job after {:g} minutes, and would end the script too",
                          quote(best.queue->name), best.queue->time_limit_minutes));
  return best.queue->name;
}

}  // namespace nodeward::backends::lsf
