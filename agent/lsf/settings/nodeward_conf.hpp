// The one reader of nodeward.conf, with the one table of its keys.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/base/clock.hpp"
#include "agent/base/environment.hpp"
#include "agent/lsf/settings/collector_settings.hpp"
#include "agent/lsf/settings/conf_files.hpp"
#include "agent/lsf/settings/site_hosts.hpp"
#include "agent/lsf/syntax/site_files.hpp"

namespace nodeward::settings {

struct AgentSettings {
  std::string dispatcher;  // "Y", a host's name, or empty
  std::string listen;
  std::string join;
  std::string key_file;
  std::string metrics_file;
  Duration host_timeout = std::chrono::seconds{20};
  std::string boot_id_file = "/proc/sys/kernel/random/boot_id";

  bool operator==(const AgentSettings&) const = default;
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
  ConfFiles files;  // empty if it was made from a document
  HostGroups groups;
  std::vector<std::pair<std::string, std::string>> host_lists;  // FILE:LINE, and that row's HOSTS
  // "FILE:LINE: cause" for each line in the scope that was left out, whichever host it concerns.
  std::vector<std::string> mistakes;

  // For a caller that must not go on after a mistake. The error has one a line.
  [[nodiscard]] Result<> check_no_mistakes() const;
  // "FILE:LINE: cause" for each row that misses hosts which it seems to mean. None if no host is known.
  [[nodiscard]] std::vector<std::string> find_unmatched_rows(std::span<const std::string> known) const;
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

// A mistake costs only its own line.
NodewardConf parse_nodeward_conf(const syntax::Document& as_written, const ReadingContext& context,
                                 HostGroups groups = {});
NodewardConf parse_nodeward_conf(ConfFiles files, const ReadingContext& context);

// The file that the user has named, which must exist, or else those of the site.
Result<NodewardConf> read_nodeward_conf(const std::optional<std::string>& named,
                                        const syntax::SiteFiles& files, const ReadingContext& context);

bool is_maintenance_key(std::string_view key);
// Lets a variable that is named like a MAINTAIN_ key override that key.
Result<> override_maintenance_keys(NodewardConf& config, const Environment& environment);

// Separated by blanks or commas.
std::vector<std::string> list_items(std::string_view value);
Result<Duration> parse_seconds(std::string_view text);

}  // namespace nodeward::settings
