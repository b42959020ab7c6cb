// Holds what an ELIM prints, and when, to the protocol. Pure.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/base/clock.hpp"
#include "elim/lim.hpp"
#include "elim/protocol.hpp"

namespace nodeward::elim_check {

struct Breach {
  bool is_certain;  // false: unwise, but the known LIMs tolerate it
  std::string what;
  std::string effect;
  int times = 1;
};

// Times are since the ELIM started.
class ElimJudge {
 public:
  // With no resources in `site`, names are not checked against it.
  explicit ElimJudge(settings::SiteResources site) : site_(std::move(site)) {}

  void take(std::string_view bytes, Duration now);
  // No more will come.
  void finish(Duration now, bool has_closed);

  // Of those with one effect, only the first few are kept.
  void breach(std::string what, std::string_view effect) {
    record({true, std::move(what), std::string{effect}});
  }
  void advise(std::string what, std::string_view effect) {
    record({false, std::move(what), std::string{effect}});
  }

  [[nodiscard]] const std::vector<Breach>& breaches() const { return breaches_; }
  [[nodiscard]] int report_count() const { return report_count_; }
  [[nodiscard]] std::optional<Duration> first_report() const { return first_report_; }

 private:
  void take_byte(char byte, Duration now, const elim::ReportReader::Listener& listener);
  void take_report(const std::vector<elim::Pair>& pairs, Duration now);
  void judge_pair(const elim::Pair& pair);
  void judge_wait(Duration now);
  void record(Breach found);

  settings::SiteResources site_;
  elim::ReportReader reader_;
  std::vector<Breach> breaches_;
  int report_count_ = 0;
  std::optional<Duration> first_report_;
  Duration last_report_{};
  std::optional<Duration> midway_since_;
  std::size_t line_bytes_ = 0;
  bool line_has_text_ = false;
  bool just_reported_ = false;
};

}  // namespace nodeward::elim_check
