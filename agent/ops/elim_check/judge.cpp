#include "agent/ops/elim_check/judge.hpp"

#include <climits>
#include <cmath>

#include "agent/base/text.hpp"
#include "elim/cadence.hpp"

namespace nodeward::elim_check {
namespace {

constexpr Duration kBlockTime = std::chrono::seconds{2};  // LSF_ELIM_BLOCKTIME's least documented default
constexpr Duration kLimsPoll = std::chrono::seconds{5};
constexpr Duration kJitter = std::chrono::milliseconds{500};
constexpr double kLargestExactFloat = 16777216;
constexpr std::ptrdiff_t kMaxWithOneEffect = 5;
constexpr std::string_view kHangs =
    "The LIM waits for the rest: it hangs, or after LSF_ELIM_BLOCKTIME kills the ELIM.";

}  // namespace

void ElimJudge::take(std::string_view bytes, Duration now) {
  judge_wait(now);
  const elim::ReportReader::Listener listener{
      .on_report = [&](const std::vector<elim::Pair>& pairs) { take_report(pairs, now); },
      .on_breach =
          [&](std::string_view what, elim::ReportReader::Breach kind) {
            using Kind = elim::ReportReader::Breach;
            breach(std::string{what},
                   kind == Kind::bad_report
                       ? "The line is short of its count, or has a bad name: the LIM misreads what "
                         "follows, or hangs."
                   : kind == Kind::text_after_report
                       ? "The count is too small, so the LIM kills the ELIM and restarts it."
                       : "Only reports may go to stdout: the LIM kills the ELIM and restarts it.");
          }};
  for (const char byte : bytes) take_byte(byte, now, listener);
}

void ElimJudge::take_byte(char byte, Duration now, const elim::ReportReader::Listener& listener) {
  const bool follows_report = std::exchange(just_reported_, false);
  if (byte == '\n' && !line_has_text_ && !reader_.is_midway()) {
    breach("an empty line", "The LIM takes it for the start of a report: it hangs, or kills the ELIM.");
  } else if (follows_report && line_has_text_ && is_blank(byte)) {
    advise("more than one blank after a report, such as CR and LF",
           "IBM asks for exactly one newline or one space.");
  }
  line_has_text_ = byte != '\n' && (line_has_text_ || !is_blank(byte));
  if (++line_bytes_ == PIPE_BUF + 1)
    advise(formatted("a line of over {} bytes", PIPE_BUF),
           "A pipe may split it, and the LIM then waits for the rest.");
  reader_.feed({&byte, 1}, listener);
  if (byte == '\n' || just_reported_) line_bytes_ = 0;
  if (!reader_.is_midway()) midway_since_.reset();
  if (reader_.is_midway() && !midway_since_) midway_since_ = now;
}

void ElimJudge::take_report(const std::vector<elim::Pair>& pairs, Duration now) {
  just_reported_ = true;
  const Duration gap = now - std::exchange(last_report_, now);
  if (++report_count_ == 1) {
    first_report_ = now;
  } else if (gap + kJitter < kLimsPoll) {
    breach("reports less than 5 s apart",
           "An open LIM takes one every 5 s, so its values lag more and more.");
  } else if (gap + kJitter < elim::kMinGapUnderLim) {
    advise("reports less than 15 s apart", "IBM asks for at most one in 15 s.");
  }
  for (const elim::Pair& pair : pairs) {
    if (std::ranges::count(pairs, pair.name, &elim::Pair::name) > 1)
      advise(formatted("{} twice in one report", quote(pair.name)), "The last value wins.");
    judge_pair(pair);
  }
}

void ElimJudge::judge_pair(const elim::Pair& pair) {
  const auto& [name, value] = pair;
  if (contains(words("cpu idle logins swap"), name))
    return breach(quote(name) + " is an alias", "A built-in index is overridden only as r1m, it, ls or swp.");
  const auto declared = site_.resources.find(name);
  if (declared != site_.resources.end() && !declared->second.interval) {
    breach(quote(name) + " has no INTERVAL in lsf.shared",
           "The LIM takes it to be static, and drops the value.");
  } else if (declared == site_.resources.end() && !site_.resources.empty() &&
             !elim::is_built_in_index(name)) {
    breach(quote(name) + " is not declared in lsf.shared", "The LIM drops it. Letter case counts.");
  }
  const std::string what = formatted("{} as the value of {}", quote(value), name);
  if (elim::describe_resource(site_, name).is_text) {
    if (!elim::is_valid_text(value))
      breach(what, "Text must be ASCII, and over 39 characters overruns OpenLava's buffer.");
    return;
  }
  const std::optional<double> number = parse_number(value);
  if (!elim::is_valid_number(value)) {
    const bool is_not_finite =
        lower(value).find("nan") != std::string::npos || lower(value).find("inf") != std::string::npos;
    breach(what, number ? "A value must be within 2147483648 of zero, and at most 39 characters."
                 : is_not_finite
                     ? "The LIM stores it, and bsub then refuses select[] strings."
                     : "Unless it is declared String, the LIM reads only leading digits: `-` is 0, which is "
                       "idle. 2147483647 means unknown.");
  } else if (number && std::abs(*number) > kLargestExactFloat && value != elim::kUnknownValue) {
    advise(formatted("{} is over 16777216", name), "The LIM keeps 32-bit floats; report a larger unit.");
  }
}

void ElimJudge::judge_wait(Duration now) {
  if (midway_since_ && now - *midway_since_ > kBlockTime)
    breach("a report left unfinished for over 2 s: a value or the final newline is missing", kHangs);
}

void ElimJudge::finish(Duration now, bool has_closed) {
  if (has_closed && reader_.is_midway())
    return breach("output ends inside a report, or without its final newline", kHangs);
  judge_wait(now);
}

void ElimJudge::record(Breach found) {
  const auto same = std::ranges::find(breaches_, found.what, &Breach::what);
  if (same != breaches_.end()) {
    ++same->times;
  } else if (std::ranges::count(breaches_, found.effect, &Breach::effect) < kMaxWithOneEffect) {
    breaches_.push_back(std::move(found));
  }
}

}  // namespace nodeward::elim_check
