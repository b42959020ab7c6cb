#include "elim/config.hpp"

#include <array>

#include "agent/base/text.hpp"
#include "agent/lsf/syntax/encoding.hpp"
#include "agent/lsf/syntax/host_pattern.hpp"
#include "elim/indices.hpp"

namespace nodeward::elim {
namespace {

constexpr std::string_view kFormatVersion = "1";
constexpr std::size_t kMaxFaultsShown = 10;

// Separated by blanks or commas.
std::vector<std::string_view> list_items(std::string_view value) {
  std::vector<std::string_view> items;
  for (const std::string_view group : split(value, ','))
    std::ranges::copy(words(group), std::back_inserter(items));
  return items;
}

Result<> set_version(Config& /*config*/, std::string_view value) {
  if (value == kFormatVersion) return Ok{};
  return fail("this release reads version {}, not {}", kFormatVersion, quote(value));
}

template <auto Member>
Result<> set_seconds(Config& config, std::string_view value) {
  config.*Member = value.empty() ? std::nullopt : std::optional{NW_TRY(parse_seconds(value))};
  return Ok{};
}

Result<> set_indices(Config& config, std::string_view value) {
  std::vector<std::string_view> known;
  for (const Index& index : all_indices()) known.push_back(index.name);
  config.indices.clear();
  for (const std::string_view name : list_items(value)) {
    if (!contains(known, name)) return fail("no index is called {}{}", quote(name), suggest(name, known));
    config.indices.emplace_back(name);
  }
  return Ok{};
}

Result<> set_scratch(Config& config, std::string_view value) {
  const std::vector<std::string_view> paths = list_items(value);
  for (const std::string_view path : paths) {
    if (!path.starts_with('/')) return fail("{} is not an absolute path", quote(path));
  }
  if (!paths.empty()) config.collecting.scratch_directories.assign(paths.begin(), paths.end());
  return Ok{};
}

Result<> set_dispatcher(Config& config, std::string_view value) {
  const auto in_a_name = [](char c) { return is_name_char(c) || c == '-' || c == '.'; };
  if (!std::ranges::all_of(value, in_a_name))
    return fail("expected Y, N or one host's name, not {}", quote(value));
  const bool is_yes = contains(words("y yes true on 1"), lower(value));
  config.agent.dispatcher = is_yes ? "Y" : contains(words("n no false off 0"), lower(value)) ? "" : value;
  return Ok{};
}

template <auto Member>
Result<> set_address(Config& config, std::string_view value) {
  if (!value.empty() &&
      !parse_integer<std::uint16_t>(value.substr(std::min(value.rfind(':'), value.size() - 1) + 1)))
    return fail("expected ADDRESS:PORT, not {}", quote(value));
  config.agent.*Member = value;
  return Ok{};
}

template <auto Member>
Result<> set_path(Config& config, std::string_view value) {
  if (!value.empty() && !value.starts_with('/')) return fail("{} is not an absolute path", quote(value));
  config.agent.*Member = value.empty() ? AgentConfig{}.*Member : std::string{value};
  return Ok{};
}

Result<> set_host_timeout(Config& config, std::string_view value) {
  config.agent.host_timeout = value.empty() ? AgentConfig{}.host_timeout : NW_TRY(parse_seconds(value));
  return Ok{};
}

Result<> read_setting(const syntax::Line& line, Config& config) {
  using Setter = Result<> (*)(Config&, std::string_view);
  static constexpr auto kKeys = std::to_array<std::pair<std::string_view, Setter>>({
      {"CONF_VERSION", set_version},
      {"INTERVAL", set_seconds<&Config::interval>},
      {"INDICES", set_indices},
      {"SCRATCH_DIR", set_scratch},
      {"SILENCE_LIMIT", set_seconds<&Config::silence_limit>},
      {"DISPATCHER", set_dispatcher},
      {"JOIN", set_address<&AgentConfig::join>},
      {"LISTEN", set_address<&AgentConfig::listen>},
      {"KEY_FILE", set_path<&AgentConfig::key_file>},
      {"METRICS_FILE", set_path<&AgentConfig::metrics_file>},
      {"HOST_TIMEOUT", set_host_timeout},
      {"BOOT_ID_FILE", set_path<&AgentConfig::boot_id_file>},
  });
  const auto [key, value] = NW_TRY(syntax::parse_assignment(line));
  if (lower(key).starts_with("maintain_")) return Ok{};  // `nodeward maintain` checks its own
  std::vector<std::string_view> known;
  for (const auto& [name, set] : kKeys) {
    known.push_back(name);
    if (!equal_ignoring_case(key, name)) continue;
    Result<> outcome = set(config, trim(value));
    if (outcome) outcome = syntax::check_typing(value);
    return outcome ? outcome : line.fault("{}: {}", name, outcome.error().message);
  }
  return line.fault("unknown key {}{}", quote(key), suggest(key, known));
}

Result<> read_use(std::string_view word, collectors::DiskRule& rule) {
  static constexpr auto kUses = std::to_array<std::string_view>({"include", "exclude", "hdd", "ssd"});
  const std::string use = lower(word);
  if (!contains(kUses, use)) return fail("unknown USE {}{}", quote(word), suggest(word, kUses));
  std::optional<bool>& decision = use == "hdd" || use == "ssd" ? rule.rotational : rule.counted;
  if (decision) return fail("USE {} repeats or contradicts the word before it", quote(word));
  decision = use == "hdd" || use == "include";
  return Ok{};
}

Result<> read_disk_row(const syntax::Row& row, std::string_view host, Config& config) {
  const std::string devices = row["DEVICES"];
  const std::string uses = row["USE"];
  NW_TRY(syntax::check_typing(devices));
  if (devices.empty() || uses.empty()) return fail("{} is empty", devices.empty() ? "DEVICES" : "USE");
  collectors::DiskRule rule{.where = row.line.where};
  for (const std::string_view word : words(uses)) NW_TRY(read_use(word, rule));
  const bool applies = NW_TRY(syntax::host_list_includes(row["HOSTS"], host));
  for (const std::string_view pattern : words(devices)) {
    const bool is_name = !pattern.starts_with('/') && !pattern.starts_with("id:");
    const auto in_a_name = [](char c) {
      return is_name_char(c) || contains(std::string_view{"-./*?[]!^"}, c);
    };
    if (is_name && !std::ranges::all_of(pattern, in_a_name)) {
      return fail("{} is no device name, id: or path; separate several with blanks, in parentheses",
                  quote(pattern));
    }
    rule.devices = pattern;
    if (applies) config.collecting.disk_rules.push_back(rule);
  }
  return Ok{};
}

std::vector<Error> read_section(const syntax::Section& section, std::string_view host, Config& config) {
  static constexpr auto kSections = std::to_array<std::string_view>({"Disks"});
  static constexpr auto kColumns = std::to_array<std::string_view>({"HOSTS", "DEVICES", "USE"});
  if (!equal_ignoring_case(section.name, kSections[0])) {
    return {
        section.begin.fault("unknown section {}{}", quote(section.name), suggest(section.name, kSections))};
  }
  syntax::Table table = syntax::parse_table(section);
  for (const std::string& column : table.columns) {
    if (std::ranges::none_of(kColumns,
                             [&](std::string_view known) { return equal_ignoring_case(column, known); })) {
      return {section.lines.front().fault("unknown column {}{}", quote(column), suggest(column, kColumns))};
    }
  }
  for (const syntax::Row& row : table.rows) {
    const Result<> outcome = read_disk_row(row, host, config);
    if (!outcome) table.faults.push_back(row.line.fault("{}", outcome.error().message));
  }
  return table.faults;
}

}  // namespace

Result<Config> parse_config(const syntax::Document& document, std::string_view host) {
  Config config;
  std::vector<std::string> faults;
  for (const Error& fault : document.faults) faults.push_back(fault.message);
  for (const syntax::Line& line : document.loose_lines) {
    if (const Result<> outcome = read_setting(line, config); !outcome)
      faults.push_back(outcome.error().message);
  }
  for (const syntax::Section& section : document.sections) {
    for (const Error& fault : read_section(section, host, config)) faults.push_back(fault.message);
  }
  if (faults.empty()) return config;
  if (const std::size_t all = faults.size(); all > kMaxFaultsShown) {
    faults.resize(kMaxFaultsShown);
    faults.push_back(formatted("and {} more", all - kMaxFaultsShown));
  }
  return Error{join(faults, "\n")};
}

Result<Duration> parse_seconds(std::string_view text) {
  constexpr double kMin = 0.000001;
  constexpr double kMax = 86400;
  const auto seconds = parse_number(text);
  if (seconds && *seconds >= kMin && *seconds <= kMax) return from_seconds(*seconds);
  return fail("expected a number of seconds above 0 and up to {}, such as 60 or 0.5, not {}", kMax,
              quote(text));
}

}  // namespace nodeward::elim
