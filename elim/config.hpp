// nodeward.conf, as it applies to one host.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/base/clock.hpp"
#include "agent/lsf/syntax/document.hpp"
#include "collectors/collector.hpp"

namespace nodeward::elim {

// nodewardd's keys, which the ELIM only checks.
struct AgentConfig {
  std::string dispatcher;  // "Y", a host's name, or empty
  std::string listen;
  std::string join;
  std::string key_file;
  std::string metrics_file;
  Duration host_timeout = std::chrono::seconds{20};
  std::string boot_id_file = "/proc/sys/kernel/random/boot_id";
};

struct Config {
  std::optional<Duration> interval;
  std::optional<Duration> silence_limit;  // for the sibling ELIMs
  std::vector<std::string> indices;
  collectors::Settings collecting;
  AgentConfig agent;
};

// The error lists every fault, one a line, whichever host it concerns.
Result<Config> parse_config(const syntax::Document& document, std::string_view host);

Result<Duration> parse_seconds(std::string_view text);

}  // namespace nodeward::elim
