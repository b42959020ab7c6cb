#include "agent/lsf/settings/nodeward_conf.hpp"

#include <array>

#include "agent/base/files.hpp"
#include "agent/base/stable_hash.hpp"
#include "agent/base/text.hpp"
#include "agent/lsf/syntax/encoding.hpp"
#include "agent/lsf/syntax/host_set.hpp"

namespace nodeward::settings {
namespace {

constexpr std::string_view kFormatVersion = "1";
constexpr std::size_t kMaxMistakesShown = 10;

Result<> set_version(NodewardConf& /*config*/, std::string_view value) {
  if (value == kFormatVersion) return Ok{};
  return fail("this release reads version {}, not {}", kFormatVersion, quote(value));
}

template <auto Member>
Result<> set_seconds(NodewardConf& config, std::string_view value) {
  config.*Member = value.empty() ? std::nullopt : std::optional{NW_TRY(parse_seconds(value))};
  return Ok{};
}

template <auto Member>
Result<> set_list(NodewardConf& config, std::string_view value) {
  config.*Member = list_items(value);
  return Ok{};
}

Result<> set_silence_limit(NodewardConf& config, std::string_view value) {
  if (!equal_ignoring_case(value, "never")) return set_seconds<&NodewardConf::silence_limit>(config, value);
  config.silence_limit = std::chrono::years{100};
  return Ok{};
}

Result<> set_scratch(NodewardConf& config, std::string_view value) {
  const std::vector<std::string> paths = list_items(value);
  for (const std::string& path : paths) {
    if (!path.starts_with('/')) return fail("{} is not an absolute path", quote(path));
  }
  if (!paths.empty()) config.collecting.scratch_directories = paths;
  return Ok{};
}

Result<> set_clear_time(NodewardConf& config, std::string_view value) {
  config.collecting.health_clear_time =
      value.empty() ? CollectorSettings{}.health_clear_time : NW_TRY(parse_seconds(value));
  return Ok{};
}

Result<> set_dispatcher(NodewardConf& config, std::string_view value) {
  const auto in_a_name = [](char c) { return is_name_char(c) || c == '-' || c == '.'; };
  if (!std::ranges::all_of(value, in_a_name))
    return fail("expected Y, N or one host's name, not {}", quote(value));
  const bool is_yes = contains(words("y yes true on 1"), lower(value));
  config.agent.dispatcher = is_yes ? "Y" : contains(words("n no false off 0"), lower(value)) ? "" : value;
  return Ok{};
}

template <auto Member>
Result<> set_address(NodewardConf& config, std::string_view value) {
  if (!value.empty() &&
      !parse_integer<std::uint16_t>(value.substr(std::min(value.rfind(':'), value.size() - 1) + 1)))
    return fail("expected ADDRESS:PORT, not {}", quote(value));
  config.agent.*Member = value;
  return Ok{};
}

template <auto Member>
Result<> set_path(NodewardConf& config, std::string_view value) {
  if (!value.empty() && !value.starts_with('/')) return fail("{} is not an absolute path", quote(value));
  config.agent.*Member = value.empty() ? AgentSettings{}.*Member : std::string{value};
  return Ok{};
}

Result<> set_host_timeout(NodewardConf& config, std::string_view value) {
  config.agent.host_timeout = value.empty() ? AgentSettings{}.host_timeout : NW_TRY(parse_seconds(value));
  return Ok{};
}

template <auto Member>
Result<> set_maintenance_text(NodewardConf& config, std::string_view value) {
  config.maintenance.*Member = value;
  return Ok{};
}

Result<> set_poll(NodewardConf& config, std::string_view value) {
  const std::optional<double> seconds = parse_number(value);
  if (!value.empty() && (seconds < 0.05 || seconds > 20))
    return fail("takes from 0.05 to 20 seconds, not {}", quote(value));
  config.maintenance.poll_seconds = seconds;
  return Ok{};
}

struct Key {
  std::string_view name;
  Result<> (*set)(NodewardConf&, std::string_view value);
};

constexpr auto kKeys = std::to_array<Key>({
    {"CONF_VERSION", set_version},
    {"INTERVAL", set_seconds<&NodewardConf::interval>},
    {"INDICES", set_list<&NodewardConf::indices>},
    {"NICS", set_list<&NodewardConf::nics>},
    {"SCRATCH_DIR", set_scratch},
    {"SILENCE_LIMIT", set_silence_limit},
    {"HEALTH_CLEAR_TIME", set_clear_time},
    {"DISPATCHER", set_dispatcher},
    {"JOIN", set_address<&AgentSettings::join>},
    {"LISTEN", set_address<&AgentSettings::listen>},
    {"KEY_FILE", set_path<&AgentSettings::key_file>},
    {"METRICS_FILE", set_path<&AgentSettings::metrics_file>},
    {"HOST_TIMEOUT", set_host_timeout},
    {"BOOT_ID_FILE", set_path<&AgentSettings::boot_id_file>},
    {"MAINTAIN_DIR", set_maintenance_text<&MaintenanceSettings::directory>},
    {"MAINTAIN_HOST_DIR", set_maintenance_text<&MaintenanceSettings::host_directory>},
    {"MAINTAIN_REBOOT_COMMAND", set_maintenance_text<&MaintenanceSettings::reboot_command>},
    {"MAINTAIN_BOOT_ID_FILE", set_maintenance_text<&MaintenanceSettings::boot_id_file>},
    {"MAINTAIN_REMOTE_COMMAND", set_maintenance_text<&MaintenanceSettings::remote_command>},
    {"MAINTAIN_POLL", set_poll},
});

Result<> check_indices(const NodewardConf& config, std::span<const std::string_view> known) {
  for (const std::string& name : config.indices) {
    if (!contains(known, name)) return fail("no index is called {}{}", quote(name), suggest(name, known));
  }
  return Ok{};
}

Result<> read_setting(const syntax::Line& line, const ReadingContext& context, NodewardConf& config) {
  const bool is_for_rollouts = is_maintenance_key(line.text);
  if (context.scope == Scope::maintenance && !is_for_rollouts) return Ok{};
  if (context.scope == Scope::binding && !lower(line.text).starts_with("nics")) return Ok{};
  const auto [key, value] = NW_TRY(syntax::parse_assignment(line));
  if (context.scope == Scope::node && lower(key).starts_with("maintain_")) return Ok{};
  std::vector<std::string_view> known;
  for (const auto& [name, set] : kKeys) {
    if (is_maintenance_key(name) == is_for_rollouts) known.push_back(name);
    if (!equal_ignoring_case(key, name)) continue;
    NodewardConf trial;
    Result<> outcome = set(trial, trim(value));
    if (outcome) outcome = check_indices(trial, context.vocabulary.index_names);
    if (outcome && !is_for_rollouts) outcome = syntax::check_typing(value);
    return outcome ? set(config, trim(value)) : line.mistake("{}: {}", name, outcome.error().message);
  }
  return line.mistake("unknown key {}{}", quote(key), suggest(key, known));
}

Result<> read_use(std::string_view word, DiskRule& rule) {
  static constexpr auto kUses = std::to_array<std::string_view>({"include", "exclude", "hdd", "ssd"});
  const std::string use = lower(word);
  if (!contains(kUses, use)) return fail("unknown USE {}{}", quote(word), suggest(word, kUses));
  std::optional<bool>& decision = use == "hdd" || use == "ssd" ? rule.rotational : rule.counted;
  if (decision) return fail("USE {} repeats or contradicts the word before it", quote(word));
  decision = use == "hdd" || use == "include";
  return Ok{};
}

Result<bool> is_for_this_host(const syntax::Row& row, const ReadingContext& context, NodewardConf& config) {
  const bool includes = NW_TRY(syntax::host_list_includes(row["HOSTS"], context.host, config.groups.sets));
  config.host_lists.emplace_back(row.line.where, row["HOSTS"]);
  return includes;
}

Result<> read_disk_row(const syntax::Row& row, const ReadingContext& context, NodewardConf& config) {
  const std::string devices = row["DEVICES"];
  const std::string uses = row["USE"];
  NW_TRY(syntax::check_typing(devices));
  if (devices.empty() || uses.empty()) return fail("{} is empty", devices.empty() ? "DEVICES" : "USE");
  DiskRule rule{.where = row.line.where};
  for (const std::string_view word : words(uses)) NW_TRY(read_use(word, rule));
  const bool applies = NW_TRY(is_for_this_host(row, context, config));
  for (const std::string_view pattern : words(devices)) {
    const bool is_name = !pattern.starts_with('/') && !pattern.starts_with("id:");
    const auto in_a_name = [](char c) {
      return is_name_char(c) || contains(std::string_view{"-./*?[]!^"}, c);
    };
    if (is_name && !std::ranges::all_of(pattern, in_a_name)) {
      return fail("{} is no device name, id: or path; separate several with blanks, in parentheses",
                  quote(pattern));
    }
  }
  for (const std::string_view pattern : words(applies ? std::string_view{devices} : "")) {
    rule.devices = pattern;
    config.collecting.disk_rules.push_back(rule);
  }
  return Ok{};
}

Result<> read_health_row(const syntax::Row& row, const ReadingContext& context, NodewardConf& config) {
  constexpr std::size_t kMaxRowsForAHost = 256;
  const HealthRow cells{row["CHECK"], row["ITEM"], row["EXPECT"]};
  NW_TRY(syntax::check_typing(cells.item));
  NW_TRY(context.vocabulary.check_health_row(cells));
  if (!NW_TRY(is_for_this_host(row, context, config))) return Ok{};
  std::vector<HealthRow>& rows = config.collecting.health_rows;
  if (rows.size() == kMaxRowsForAHost) return fail("more than {} rows apply to this host", kMaxRowsForAHost);
  rows.push_back(cells);
  return Ok{};
}

std::vector<Error> read_section(const syntax::Section& section, const ReadingContext& context,
                                NodewardConf& config) {
  const bool is_health = equal_ignoring_case(section.name, "Health");
  if (!is_health && !equal_ignoring_case(section.name, "Disks"))
    return {section.begin.mistake("unknown section {}{}", quote(section.name),
                                  suggest(section.name, words("Disks Health")))};
  const std::vector<std::string_view> columns =
      words(is_health ? "HOSTS CHECK ITEM EXPECT" : "HOSTS DEVICES USE");
  syntax::Table table = syntax::parse_table(section);
  for (const std::string& column : table.columns) {
    if (std::ranges::none_of(columns,
                             [&](std::string_view known) { return equal_ignoring_case(column, known); }))
      return {section.lines.front().mistake("unknown column {}{}", quote(column), suggest(column, columns))};
  }
  for (const syntax::Row& row : table.rows) {
    const Result<> outcome = (is_health ? read_health_row : read_disk_row)(row, context, config);
    if (!outcome) table.mistakes.push_back(row.line.mistake("{}", outcome.error().message));
  }
  return table.mistakes;
}

// A section whose End is missing swallows the KEY=value lines after it. This gives them back.
syntax::Document with_settings_freed(syntax::Document document) {
  for (syntax::Section& section : document.sections) {
    if (section.end) continue;
    // In the order of the files, so that the later of two values still wins.
    auto place =
        std::ranges::find_if(document.loose_lines.rbegin(), document.loose_lines.rend(),
                             [&](const syntax::Line& line) { return line.path == section.begin.path; })
            .base();
    const auto is_row = [](const syntax::Line& line) { return !syntax::parse_assignment(line); };
    const auto swallowed = std::stable_partition(section.lines.begin(), section.lines.end(), is_row);
    document.loose_lines.insert(place, swallowed, section.lines.end());
    section.lines.erase(swallowed, section.lines.end());
  }
  return document;
}

// Comments and layout play no part, nor do the keys that hosts have good reason to set differently.
int digest_of(const syntax::Document& document) {
  constexpr std::string_view kOwnKeys =
      "conf_version dispatcher join listen key_file metrics_file host_timeout boot_id_file";
  constexpr std::uint64_t kDigests = 4999;
  std::string text;
  for (const syntax::Line& line : document.loose_lines) {
    const auto [key, value] = syntax::parse_assignment(line).value_or({line.text});
    if (!is_maintenance_key(key) && !contains(words(kOwnKeys), lower(key)))
      text += formatted("{}={}\n", lower(key), value);
  }
  for (const syntax::Section& section : document.sections) {
    for (const syntax::Line& line : section.lines) text += join(words(line.text), " ") + '\n';
  }
  return text.empty() ? 0 : static_cast<int>(1 + stable_hash(text) % kDigests);
}

}  // namespace

bool is_maintenance_key(std::string_view key) { return lower(key).starts_with("maintain"); }

Result<> override_maintenance_keys(NodewardConf& config, const Environment& environment) {
  for (const auto& [name, set] : kKeys) {
    const std::string value = is_maintenance_key(name) ? environment.get(name) : "";
    if (value.empty()) continue;
    if (const Result<> outcome = set(config, trim(value)); !outcome)
      return fail("{} {}", name, outcome.error().message);
  }
  return Ok{};
}

Result<> NodewardConf::check_no_mistakes() const {
  return mistakes.empty() ? Result<>{Ok{}} : Error{join(mistakes, "\n")};
}

std::vector<std::string> NodewardConf::find_unmatched_rows(std::span<const std::string> known) const {
  std::vector<std::string> found;
  const syntax::HostFinder finder{known};
  for (const auto& [where, list] : host_lists) {
    const std::string why = known.empty() ? "" : find_unmatched_word(list, groups, finder);
    if (!why.empty()) found.push_back(formatted("{}: {}", where, why));
  }
  return found;
}

NodewardConf parse_nodeward_conf(const syntax::Document& as_written, const ReadingContext& context,
                                 HostGroups groups) {
  const syntax::Document document = with_settings_freed(as_written);
  NodewardConf config{.groups = std::move(groups)};
  std::vector<std::string>& mistakes = config.mistakes;
  for (const Error& mistake : document.mistakes) {
    mistakes.push_back(mistake.message);
    if (mistake.code == syntax::kUnreadable) config.collecting.unreadable = mistake.message;
  }
  for (const syntax::Line& line : document.loose_lines) {
    if (const Result<> outcome = read_setting(line, context, config); !outcome)
      mistakes.push_back(outcome.error().message);
  }
  for (const syntax::Section& section : document.sections) {
    if (context.scope == Scope::maintenance || context.scope == Scope::binding) break;
    for (const Error& mistake : read_section(section, context, config)) mistakes.push_back(mistake.message);
  }
  config.collecting.mark = {digest_of(document), !mistakes.empty()};
  if (const std::size_t all = mistakes.size(); all > kMaxMistakesShown) {
    mistakes.resize(kMaxMistakesShown);
    mistakes.push_back(formatted("and {} more", all - kMaxMistakesShown));
  }
  return config;
}

NodewardConf parse_nodeward_conf(ConfFiles files, const ReadingContext& context) {
  NodewardConf config = parse_nodeward_conf(files.settings(), context, HostGroups::of(files.lsb_hosts()));
  config.files = std::move(files);
  return config;
}

Result<NodewardConf> read_nodeward_conf(const std::optional<std::string>& named,
                                        const syntax::SiteFiles& files, const ReadingContext& context) {
  if (named && !exists(*named)) return fail_errno("{}", printable(*named));
  return parse_nodeward_conf(ConfFiles::read(named, files), context);
}

std::vector<std::string> list_items(std::string_view value) {
  std::vector<std::string> items;
  for (const std::string_view group : split(value, ',')) {
    for (const std::string_view item : words(group)) items.emplace_back(item);
  }
  return items;
}

Result<Duration> parse_seconds(std::string_view text) {
  constexpr double kMin = 0.000001;
  constexpr double kMax = 86400;
  const auto seconds = parse_number(text);
  if (seconds && *seconds >= kMin && *seconds <= kMax) return from_seconds(*seconds);
  return fail("expected a number of seconds above 0 and up to {}, such as 60 or 0.5, not {}", kMax,
              quote(text));
}

}  // namespace nodeward::settings
