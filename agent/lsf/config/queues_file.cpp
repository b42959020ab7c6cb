// lsb.queues.
#include "agent/base/text.hpp"
#include "agent/lsf/config/merge.hpp"
#include "agent/lsf/config/reading.hpp"
#include "agent/lsf/syntax/encoding.hpp"

namespace nodeward::config {
namespace {

constexpr std::size_t kMaxQueues = 1024;

// WORD or WORD[list]
struct Clause {
  std::string_view word;
  std::string_view list;
};

Result<Clause> take_clause(std::string_view& text) {
  Clause clause{.word = resreq::leading_token(text)};
  text = trim(text.substr(clause.word.size()));
  if (!text.starts_with('[')) return clause;
  if (!contains(text, ']')) return fail("`[` has no `]`");
  clause.list = trim(take_until(text, ']').substr(1));
  text = trim(text);
  return clause;
}

Result<> set_exclusive(std::string_view text, Queue& queue, const Cluster& cluster) {
  if (const Result<bool> allows = parse_yes_or_no(text)) {
    queue.allows_exclusive = *allows;
    return Ok{};
  }
  std::string_view rest = text;
  const auto [word, type] = NW_TRY(take_clause(rest));
  if (!is_one_of(word, "CU") || !rest.empty())
    return fail("expected Y, N, CU or CU[type], found {}", quote(text));
  queue.allows_exclusive = true;
  queue.exclusive_unit_level = type.empty() ? cluster.default_unit_level : NW_TRY(cluster.unit_level(type));
  return Ok{};
}

// A RES_REQ that is valid in LSF but not supported here disables only that queue. The files still load.
Result<> set_requirement(const Setting& setting, Queue& queue, const Cluster& cluster) {
  Result<> outcome = [&]() -> Result<> {
    queue.requirement = NW_TRY(resreq::parse_requirement({&setting.value, 1}));
    return check_names(queue.requirement, cluster);
  }();
  if (outcome || outcome.error().code != resreq::kUnsupported) return outcome;
  std::string_view message = outcome.error().message;
  queue.requirement = {};
  queue.refusal = formatted("RES_REQ {}: {}", quote(setting.value), take_until(message, '\n'));
  return Ok{};
}

Result<> apply_queue_setting(const Setting& setting, Queue& queue, Reading& reading) {
  const std::string& value = setting.value;
  if (setting.is("EXCLUSIVE")) return set_exclusive(value, queue, reading.cluster);
  if (setting.is("QUEUE_NAME")) {
    queue.name = value;
    if (reading.cluster.find_queue(value) != nullptr) return fail("{} is declared twice", quote(value));
    return check_plain_name(value.size() > 1 && value.ends_with('!') ? value.substr(0, value.size() - 1)
                                                                     : value);
  }
  if (is_one_of(setting.key, "USERS RUNLIMIT RESRSV_LIMIT"))
    return apply_queue_limit(setting, queue, reading);
  if (setting.is("RES_REQ")) return set_requirement(setting, queue, reading.cluster);
  if (setting.is("DESCRIPTION")) {
    queue.description = join(words(value), " ");
  } else if (setting.is("PRIORITY")) {
    queue.priority = NW_TRY(parse_count(value, 0));
  } else if (setting.is("HOSTS")) {
    std::vector<std::string_view> hosts = words(value);
    const auto is_remote = [](std::string_view word) {
      return contains(word, '@') || word.substr(0, word.find('+')) == "allremote";
    };
    if (std::erase_if(hosts, is_remote) > 0)
      reading.warn(setting.line.where, "HOSTS: the hosts of other clusters are ignored");
    queue.hosts = hosts.empty() ? "none" : join(hosts, " ");
    NW_TRY(config::choose_hosts(queue.hosts, reading.cluster.rules.named, {}, false));
  } else if (setting.is("JOB_STARTER")) {
    queue.job_starter = value;
    if (const Result<> typed = syntax::check_free_text(value); !typed)
      reading.warn(setting.line.where,
                   setting.line.with_likely_reason(typed.error().within(setting.key).message));
  } else if (setting.is("RERUNNABLE")) {
    queue.is_rerunnable = NW_TRY(parse_yes_or_no(value));
  } else if (setting.is("DISPATCH_WINDOW")) {
    const bool is_enclosed = value.starts_with('(') && value.ends_with(')');
    queue.dispatch_window = NW_TRY(parse_window(is_enclosed ? value.substr(1, value.size() - 2) : value));
  } else if (const auto index = reading.find_load_index(setting.key)) {
    return reading.add_threshold(setting.line, *index, value, queue.thresholds);
  } else {
    // To ignore a slip for one of these would mean "no limit".
    if (const auto meant = likely_meant(lower(setting.key), words("users runlimit resrsv_limit")))
      return fail("unknown key; did you mean `{}`?", *meant);
    reading.ignore(setting.line.where, setting.key);
  }
  return Ok{};
}

// Returns its PREEMPTION, which may name queues further down.
std::optional<Setting> read_queue(const syntax::Section& section, Reading& reading) {
  Queue queue;
  std::optional<Setting> preemption;
  for (const Setting& setting : reading.settings(section.lines)) {
    if (setting.value.empty()) continue;
    if (setting.is("PREEMPTION")) {
      preemption = setting;
    } else {
      reading.check(setting.line, apply_queue_setting(setting, queue, reading).within(setting.key));
    }
  }
  if (!queue.refusal.empty()) {
    reading.warn(section.begin.where,
                 formatted("the queue {} takes no jobs: {}", quote(queue.name), queue.refusal));
  }
  if (queue.name.empty()) reading.mistake(section.begin.mistake("the queue has no QUEUE_NAME"));
  reading.cluster.queues.push_back(std::move(queue));
  return preemption;
}

// False if the priorities do not allow it.
bool let_preempt(Queue& queue, Queue& other, bool is_preemptive) {
  Queue& high = is_preemptive ? queue : other;
  const Queue& low = is_preemptive ? other : queue;
  if (high.priority <= low.priority) return false;
  if (!contains(high.preempts, low.name)) high.preempts.push_back(low.name);
  return true;
}

Result<> apply_preemption(const Setting& setting, Queue& queue, Reading& reading) {
  std::vector<Queue>& queues = reading.cluster.queues;
  for (std::string_view rest = setting.value; !rest.empty();) {
    const auto [word, list] = NW_TRY(take_clause(rest));
    if (!is_one_of(word, "PREEMPTIVE PREEMPTABLE"))
      return fail("expected PREEMPTIVE[queues] or PREEMPTABLE[queues], found {}", quote(setting.value));
    const bool is_preemptive = is_one_of(word, "PREEMPTIVE");
    if (list.empty()) {
      for (Queue& other : queues) let_preempt(queue, other, is_preemptive);
    }
    for (std::string_view entry : words(list)) {
      if (contains(entry, '+')) reading.ignore(setting.line.where, "a +N preference in PREEMPTION");
      const std::string_view name = take_until(entry, '+');
      const auto other = std::ranges::find(queues, name, &Queue::name);
      if (other == queues.end()) return fail("no queue is called {}", quote(name));
      if (let_preempt(queue, *other, is_preemptive)) continue;
      reading.warn(setting.line.where,
                   formatted("PREEMPTION: {} is ignored, as its PRIORITY is not {} than that of {}",
                             quote(name), is_preemptive ? "lower" : "higher", quote(queue.name)));
    }
  }
  return Ok{};
}

// Before the queues are sorted: the last resort is the first in the file.
void choose_default_queue(const std::optional<Setting>& setting, Reading& reading) {
  Cluster& cluster = reading.cluster;
  for (const std::string_view name : words(setting ? std::string_view{setting->value} : "normal default")) {
    if (cluster.find_queue(name) == nullptr) continue;
    if (cluster.parameters.default_queue.empty()) {
      cluster.parameters.default_queue = name;
    } else if (setting) {
      cluster.parameters.fallback_queues.emplace_back(name);
    }
  }
  if (!cluster.parameters.default_queue.empty()) return;
  if (setting)
    reading.mistake(setting->line.mistake("DEFAULT_QUEUE: no queue is called {}", quote(setting->value)));
  cluster.parameters.default_queue = cluster.queues.front().name;
}

}  // namespace

void read_lsb_queues(const syntax::Document& document, const std::optional<Setting>& default_queue,
                     Reading& reading) {
  Cluster& cluster = reading.cluster;
  reading.open(document, "Queue");
  std::vector<std::optional<Setting>> preemptions;
  for (const syntax::Section& section : document.sections) {
    if (!equal_ignoring_case(section.name, "Queue")) continue;
    if (cluster.queues.size() == kMaxQueues) {
      reading.mistake(section.begin.mistake("more than {} queues", kMaxQueues));
      break;
    }
    preemptions.push_back(read_queue(section, reading));
  }
  for (std::size_t i = 0; i < preemptions.size(); ++i) {
    if (const auto& setting = preemptions[i])
      reading.check(setting->line,
                    apply_preemption(*setting, cluster.queues[i], reading).within(setting->key));
  }
  if (cluster.queues.empty()) {
    cluster.queues.push_back(
        {.name = "normal",
         .description = "For all jobs",
         .priority = 30,
         .allows_exclusive = true,
         .exclusive_unit_level = std::max<std::size_t>(cluster.unit_types.size(), 1) - 1});
  }
  choose_default_queue(default_queue, reading);
  std::ranges::stable_sort(cluster.queues, std::greater{}, &Queue::priority);
}

}  // namespace nodeward::config
