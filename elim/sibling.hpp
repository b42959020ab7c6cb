// One other ELIM, run as a child: its process, its restarts, and the values that it has reported.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>

#include "agent/base/clock.hpp"
#include "agent/base/environment.hpp"
#include "agent/base/fd.hpp"
#include "agent/base/warn.hpp"
#include "elim/lim.hpp"
#include "elim/protocol.hpp"

namespace nodeward::elim {

// What all siblings are run under.
struct SiblingRules {
  settings::SiteResources site;
  Environment environment;
  int abort_status = 0;
  std::optional<Duration> silence_limit;
  Warn warn;
};

class Sibling {
 public:
  struct ReportedValue {
    std::optional<std::string> text;  // empty: to be withdrawn
    TimePoint reported;
  };

  Sibling(std::string path, const SiblingRules& rules) : path_(std::move(path)), rules_(rules) {}
  Sibling(const Sibling&) = delete;
  Sibling& operator=(const Sibling&) = delete;
  ~Sibling() { end_process(); }

  // Starts, reads, reaps and expires, as is due. Never blocks. True if a value changed.
  bool advance(TimePoint now);

  // advance() has work when this descriptor (-1: none) is readable, or at this time.
  [[nodiscard]] int descriptor(TimePoint now) const { return now < muted_until_ ? -1 : output_.get(); }
  [[nodiscard]] TimePoint deadline(TimePoint now) const;

  void ask_to_stop() const;
  [[nodiscard]] bool is_running() const;
  [[nodiscard]] bool has_aborted() const { return pid_ < 0 && restart_at_ == TimePoint::max(); }
  [[nodiscard]] const std::map<std::string, ReportedValue>& values() const { return values_; }

 private:
  Result<> start(TimePoint now);
  void read_output(TimePoint now);
  void take_report(const std::vector<Pair>& pairs, TimePoint now);
  void on_ended(TimePoint now);
  void schedule_restart(TimePoint now);
  std::optional<int> end_process();
  void withdraw_values();
  void warn(std::string_view problem) const;

  std::string path_;
  const SiblingRules& rules_;
  pid_t pid_ = -1;
  Fd output_;
  ReportReader reader_;
  std::map<std::string, ReportedValue> values_;
  bool changed_ = false;
  TimePoint started_;
  TimePoint restart_at_;
  Duration back_off_{};
  TimePoint muted_until_;
  TimePoint window_start_;
  std::size_t window_bytes_ = 0;
  Duration longest_pause_{};  // between two reports of one name, in this run
  TimePoint silent_at_ = TimePoint::max();
  TimePoint give_up_at_ = TimePoint::max();  // set once it has closed its output
};

}  // namespace nodeward::elim
