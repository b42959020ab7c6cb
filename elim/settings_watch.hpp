// Follows nodeward.conf. A child process looks at the files, so a hung mount under them delays nothing. It
// owns no loop: the caller calls advance() at deadline().
#pragma once

#include <optional>
#include <string>

#include "agent/base/warn.hpp"
#include "agent/lsf/settings/nodeward_conf.hpp"
#include "collectors/prober.hpp"

namespace nodeward::elim {

class SettingsWatch {
 public:
  // `config` is what the program has started with, from the file `named` or else from the site's.
  SettingsWatch(settings::NodewardConf config, std::optional<std::string> named, Environment environment,
                std::string host, Warn log, TimePoint now);

  // True if config() has changed.
  bool advance(TimePoint now);
  // The same, but it reads the files itself, and at once.
  bool read_now();
  [[nodiscard]] TimePoint deadline() const { return deadline_; }
  // The last good settings. Their mark also tells if later ones were rejected.
  [[nodiscard]] const settings::NodewardConf& config() const { return config_; }

 private:
  [[nodiscard]] std::string look_in_child();
  bool take(settings::ConfFiles files);
  bool reject(const std::string& why);

  settings::NodewardConf config_;
  std::optional<std::string> named_;
  Environment environment_;
  syntax::SiteFiles site_{environment_};
  std::string host_;
  Warn log_;
  settings::ConfFiles latest_;  // even if they were rejected
  std::string rejection_;
  std::string stamps_;  // of the files, when the child last read them
  collectors::Prober prober_;
  bool is_planned_ = false;
  TimePoint answered_;
  TimePoint next_pass_;
  TimePoint deadline_;
};

}  // namespace nodeward::elim
