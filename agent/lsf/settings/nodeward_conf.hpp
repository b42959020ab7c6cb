// The one reader of nodeward.conf, with the one table of its keys.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/base/clock.hpp"
#include "agent/base/environment.hpp"
#include "agent/lsf/settings/collector_settings.hpp"
#include "agent/lsf/syntax/document.hpp"

namespace nodeward::settings {

struct AgentSettings {
  std::string dispatcher;  // "Y", a host's name, or empty
  std::string listen;
  std::string join;
  std::string key_file;
  std::string metrics_file;
  Duration host_timeout = std::chrono::seconds{20};
  std::string boot_id_file = "/proc/sys/kernel/random/boot_id";
};

// The MAINTAIN_ keys. An empty one has its default, which only a rollout knows.
struct MaintenanceSettings {
  std::string directory;
  std::string host_directory;
  std::string reboot_command;
  std::string boot_id_file;
  std::string remote_command;
  std::optional<double> poll_seconds;
};

// As it applies to one host.
struct NodewardConf {
  std::optional<Duration> interval;
  std::optional<Duration> silence_limit;  // for the sibling ELIMs
  std::vector<std::string> indices;
  std::vector<std::string> nics;  // patterns for the cards that `--near nic` may choose
  CollectorSettings collecting;
  AgentSettings agent;
  MaintenanceSettings maintenance;
};

// A mistake in a rollout's key must not stop the ELIM or the daemon, nor the other way round.
enum class Scope { node, binding, maintenance, all };

// What only the libraries above this one know.
struct Vocabulary {
  std::vector<std::string_view> index_names;  // what INDICES may name
  Result<> (*check_health_row)(const HealthRow&) = nullptr;
};

struct ReadingContext {
  Scope scope = Scope::node;
  std::string host;
  Vocabulary vocabulary;
};

// The error lists every fault in the scope, one a line, whichever host it concerns.
Result<NodewardConf> parse_nodeward_conf(const syntax::Document& document, const ReadingContext& context);

bool is_maintenance_key(std::string_view key);
// Lets a variable that is named like a MAINTAIN_ key override that key.
Result<> override_maintenance_keys(NodewardConf& config, const Environment& environment);

// Separated by blanks or commas.
std::vector<std::string> list_items(std::string_view value);
Result<Duration> parse_seconds(std::string_view text);

}  // namespace nodeward::settings
