#include "agent/lsf/config/cluster.hpp"

#include "agent/base/text.hpp"

namespace nodeward::config {
namespace {

std::optional<std::size_t> find_batch_row(const HostRules& rules, const HostName& host,
                                          const HostSettings& settings) {
  if (const auto row = rules.row_of_host.find(host)) return row;
  const auto holder = std::find_if(rules.row_of_set.rbegin(), rules.row_of_set.rend(),
                                   [&](const auto& each) { return each.first->has(host); });
  if (holder != rules.row_of_set.rend()) return holder->second;
  auto found = rules.row_of_kind.find("default");
  for (const std::string& kind : {lower(settings.type), lower(settings.model)}) {
    // The model DEFAULT must not let the row `default` beat a type's.
    if (kind != "default" && rules.row_of_kind.contains(kind)) found = rules.row_of_kind.find(kind);
  }
  return found != rules.row_of_kind.end() ? std::optional{found->second} : std::nullopt;
}

void add_located_resources(const Cluster& cluster, const HostName& host, HostSettings& settings) {
  for (const HostRules::Location& location : cluster.rules.locations) {
    std::optional<std::size_t> position = location.instance_of.find(host);
    if (!position) position = location.others;
    if (!position) continue;
    const auto& [pool, value] = location.instances[*position];
    if (cluster.resources[location.resource].is_dynamic) settings.measured.push_back(location.resource);
    if (pool) settings.pools.push_back(*pool);
    if (value) settings.values.emplace(location.resource, *value);  // the host's own row wins
  }
  std::ranges::sort(settings.measured);
}

class Chooser {
 public:
  Chooser(const NamedHostSets& named, std::span<const std::string> known)
      : named_(named), hosts_(known.begin(), known.end()), choices_(known.size()), excluded_(known.size()) {}

  // False if the word means nothing.
  Result<bool> add(std::string_view text) {
    ChoiceWord word = NW_TRY(parse_choice_word(text).within(quote(text)));
    word.name = lower(word.name);
    if (!word.excludes) only_excludes_ = false;
    if (word.name == "others" && !word.excludes) others_ = word.choice;
    if (word.name == "others" || word.name == "none") return true;

    const SharedHostSet set = NW_TRY(HostSet::parse(word.name, named_, budget_));
    bool is_meaningful = word.name == "all" || named_.contains(word.name);
    for (std::size_t i = 0; i < hosts_.size(); ++i) {
      if (!set->has(hosts_[i])) continue;
      is_meaningful = true;
      if (word.excludes) excluded_[i] = true;
      choices_[i] = {.is_chosen = true,
                     .preference = std::max(choices_[i].preference, word.choice.preference),
                     .is_first = choices_[i].is_first || word.choice.is_first};
    }
    return is_meaningful;
  }

  std::vector<HostChoice> finish() && {
    if (only_excludes_) others_.is_chosen = true;
    for (std::size_t i = 0; i < choices_.size(); ++i) {
      if (!choices_[i].is_chosen) choices_[i] = others_;
      if (excluded_[i]) choices_[i] = {};
    }
    return std::move(choices_);
  }

 private:
  const NamedHostSets& named_;
  std::vector<HostName> hosts_;
  std::vector<HostChoice> choices_;
  std::vector<bool> excluded_;
  HostChoice others_;
  HostBudget budget_;
  bool only_excludes_ = true;
};

}  // namespace

Result<ChoiceWord> parse_choice_word(std::string_view text) {
  ChoiceWord word{.excludes = text.starts_with('~')};
  if (word.excludes) text.remove_prefix(1);
  const auto take_mark = [&] {
    if (!text.ends_with('!')) return;
    word.choice.is_first = true;
    text.remove_suffix(1);
  };
  take_mark();
  if (const std::size_t plus = text.find('+'); plus != std::string_view::npos) {
    const std::string_view level = text.substr(plus + 1);
    const auto preference = level.empty() ? 1 : parse_integer<int>(level);
    if (preference < 0) return fail("expected a whole number after `+`");
    word.choice.preference = *preference;
    text = text.substr(0, plus);
    take_mark();
  }
  if (text.empty() || text.starts_with('~')) return fail("expected a host name");
  word.name = text;
  return word;
}

const Queue* Cluster::find_queue(std::string_view queue) const {
  const auto found = std::ranges::find(queues, queue, &Queue::name);
  return found != queues.end() ? &*found : nullptr;
}

Result<std::size_t> Cluster::unit_level(std::string_view type) const {
  const auto found = std::ranges::find(unit_types, type);
  if (found != unit_types.end()) return static_cast<std::size_t>(found - unit_types.begin());
  const std::vector<std::string_view> known{unit_types.begin(), unit_types.end()};
  return fail("{} is not one of COMPUTE_UNIT_TYPES{}", quote(type),
              known.empty() ? ", which lsb.params does not set" : suggest(type, known));
}

HostSettings Cluster::settings_of(std::string_view host) const {
  const HostName host_name{host};
  HostSettings settings{.unit = rules.unit_of.find(host_name)};
  if (const auto position = rules.description_of.find(host_name)) {
    const HostRules::Description& description = rules.descriptions[*position];
    if (!description.type.empty()) settings.type = description.type;
    if (!description.model.empty()) settings.model = description.model;
    settings.is_server = description.is_server;
    settings.values = description.values;
  }
  if (const auto found = rules.cpu_factors.find(lower(settings.model)); found != rules.cpu_factors.end())
    settings.cpu_factor = found->second;
  add_located_resources(*this, host_name, settings);
  if (const auto position = find_batch_row(rules, host_name, settings)) {
    const HostRules::BatchRow& row = rules.rows[*position];
    settings.slots = row.slots;
    settings.thresholds = row.thresholds;
    settings.dispatch_window = row.dispatch_window;
    settings.has_affinity = row.has_affinity;
    settings.cpu_list = row.cpu_list;
  }
  if (!settings.is_server) settings.slots = 0;
  return settings;
}

Result<std::vector<HostChoice>> Cluster::choose_hosts(std::string_view list,
                                                      std::span<const std::string> known, bool strict) const {
  const std::vector<std::string_view> all_words = words(list);
  if (all_words.size() > kMaxChoiceWords)
    return fail("more than {} names in a host list; use a range or a host group", kMaxChoiceWords);
  Chooser chooser{rules.named, known};
  for (const std::string_view word : all_words) {
    const Result<bool> is_meaningful = chooser.add(word);
    if (strict && (!is_meaningful || !*is_meaningful))
      return fail("{}: Bad host name, host group name or cluster name", printable(word));
    if (!is_meaningful) return is_meaningful.error();
  }
  return std::move(chooser).finish();
}

}  // namespace nodeward::config
