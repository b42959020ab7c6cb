#include "agent/cli/why_report.hpp"

#include <cmath>

#include "agent/base/accounts.hpp"
#include "agent/base/json.hpp"
#include "agent/base/table.hpp"
#include "agent/base/text.hpp"
#include "agent/batch/lsf_commands/layout.hpp"
#include "collectors/accounts/findings.hpp"

namespace nodeward::cli {
namespace {

using accounts::Account;

constexpr auto kPartTitles =
    std::to_array<std::string_view>({"running", "waiting for a CPU", "disk", "NFS", "memory", "other"});

std::string time_in(const Account& account, double seconds, const char* format) {
  return lsf_commands::local_time(
      static_cast<std::time_t>(static_cast<double>(account.started_ms) / 1000 + seconds), format);
}

// A daemon that starts again does not know what became of the jobs that have gone meanwhile.
bool is_running(const Account& account, const WhyStyle& style) {
  constexpr double kLongestSilence = 300;
  return !account.has_ended && style.is_watched &&
         static_cast<double>(std::time(nullptr)) - account.last_seen() < kLongestSilence;
}

std::string life_of(const Account& account, const WhyStyle& style) {
  return formatted("{} {}",
                   account.has_ended            ? "ended after"
                   : is_running(account, style) ? "running for"
                                                : "last seen after",
                   accounts::duration_text(account.seconds));
}

// The day is left out only for today.
std::string period_text(const Account& account, const std::pair<double, double>& period) {
  const char* const clock = account.seconds < 600 ? "%H:%M:%S" : "%H:%M";
  const std::string first_day = time_in(account, period.first, "%b %d ");
  const bool is_long = period.second - period.first >= 24 * 3600;
  return formatted(
      "{}{}-{}{}", first_day == lsf_commands::local_time(std::time(nullptr), "%b %d ") ? "" : first_day,
      time_in(account, period.first, clock), is_long ? time_in(account, period.second, "%b %d ") : "",
      time_in(account, period.second, clock));
}

std::string shares_line(const Account& account) {
  const accounts::Shares shares = shares_of(account);
  std::vector<std::string> pieces;
  for (std::size_t part = 0; part < shares.size(); ++part) {
    const std::optional<double> share = shares[part];
    if (!share || *share >= 0.5 || part == accounts::kRunning)
      pieces.push_back(
          formatted("{} {}", kPartTitles[part], share ? formatted("{:.0f}%", *share) : "unknown"));
  }
  const double idle = idle_percent_of(account).value_or(0);
  if (idle >= 99.5) return "idle for all of its life\n";
  return join(pieces, "   ") + (idle >= 0.5 ? formatted("   (idle for {:.0f}% of its life)\n", idle) : "\n");
}

std::string timeline_of(const Account& account) {
  constexpr auto kHeights = std::to_array<std::string_view>({" ", ".", ":", "+", "*", "#"});
  std::string text = "\n";
  const auto add_row = [&](std::string_view title, const auto& share_in) {
    std::string cells;
    for (const accounts::Times& slice : account.slices) {
      const double share = slice.seen > 0 ? std::clamp<double>(share_in(slice), 0, 1) : 0;
      cells += slice.seen > 0 ? kHeights[static_cast<std::size_t>(std::ceil(5 * share - 0.25))] : "?";
    }
    if (cells.find_first_not_of(" ?") != std::string::npos) text += formatted("{:>17} |{}|\n", title, cells);
  };
  for (std::size_t part = 0; part < kPartTitles.size(); ++part)
    add_row(kPartTitles[part], [&](const accounts::Times& slice) {
      return slice.work[part] / std::max(slice.seen, slice.all_work());
    });
  add_row("asleep", [](const accounts::Times& slice) { return (slice.idle - slice.suspended) / slice.seen; });
  add_row("suspended", [](const accounts::Times& slice) { return slice.suspended / slice.seen; });
  const char* const clock = account.seconds < 600         ? "%H:%M:%S"
                            : account.seconds < 24 * 3600 ? "%H:%M"
                                                          : "%b %d";
  return text + formatted("{:17} {:<{}} {}\n", "", time_in(account, 0, clock),
                          std::max<std::size_t>(account.slices.size(), 16) - 7,
                          time_in(account, account.seconds, clock));
}

std::string account_text(const Account& account, const WhyStyle& style) {
  const accounts::Verdict verdict = judge(account, user_name);
  std::string text =
      formatted("{} of {} on {}, {}{}", is_digit(account.job.front()) ? "Job " + account.job : "The command",
                printable(user_name(account.user)), account.host,
                account.slots > 0 ? counted(static_cast<std::size_t>(account.slots), "slot") + ", " : "",
                life_of(account, style));
  if (verdict.findings.empty() && verdict.unseen.empty()) {
    const auto running = shares_of(account)[accounts::kRunning];
    return formatted("{}: nothing slowed it much{}\n", text,
                     running ? formatted(" (running {:.0f}%)", *running) : "");
  }
  text += "\n" + shares_line(account) + (verdict.findings.empty() ? "" : "\n");
  TextTable table{"lrl"};
  for (const accounts::Finding& finding : verdict.findings) {
    std::vector<std::string> periods;
    for (const auto& period : finding.periods) periods.push_back(period_text(account, period));
    table.add({join(periods, ", "), formatted("{:.0f}%", finding.percent), finding.message});
  }
  text += table.text();
  if (!verdict.unseen.empty()) text += formatted("Not seen: {}.\n", join(verdict.unseen, "; "));
  return text + (style.has_timeline && !verdict.findings.empty() ? timeline_of(account) : "");
}

Json account_json(const Account& account, const WhyStyle& style) {
  const auto tenths = [](std::optional<double> value) {
    return value ? Json(std::round(*value * 10) / 10) : Json();
  };
  const double started = static_cast<double>(account.started_ms) / 1000;
  const accounts::Verdict verdict = judge(account, user_name);
  Json findings = Json::array();
  for (const accounts::Finding& finding : verdict.findings) {
    Json periods = Json::array();
    for (const auto& [from, to] : finding.periods)
      periods.push_back({{"from", tenths(started + from)}, {"to", tenths(started + to)}});
    findings.push_back({{"kind", finding.kind},
                        {"subject", finding.subject},
                        {"message", finding.message},
                        {"percent", tenths(finding.percent)},
                        {"periods", periods}});
  }
  const accounts::Shares percents = shares_of(account);
  Json shares;
  for (std::size_t part = 0; part < percents.size(); ++part)
    shares[std::string{accounts::kPartNames[part]}] = tenths(percents[part]);
  return {{"job", is_digit(account.job.front()) ? Json(account.job) : Json()},
          {"user", user_name(account.user)},
          {"host", account.host},
          {"started", tenths(started)},
          {"seconds", std::round(account.seconds * 100) / 100},
          {"ended", account.has_ended            ? Json(true)
                    : is_running(account, style) ? Json(false)
                                                 : Json()},
          {"slots", account.slots > 0 ? Json(account.slots) : Json()},
          {"idle", tenths(idle_percent_of(account))},
          {"shares", shares},
          {"findings", findings},
          {"unseen", verdict.unseen}};
}

Json accounts_json(std::span<const Account> all, const WhyStyle& style) {
  Json list = Json::array();
  for (const Account& account : all) list.push_back(account_json(account, style));
  return list;
}

}  // namespace

std::string why_report(std::span<const Account> runs, const WhyStyle& style) {
  if (style.is_json) {
    Json latest = account_json(runs.front(), style);
    latest["earlier"] = accounts_json(runs.subspan(1), style);
    return json_text(latest) + "\n";
  }
  return account_text(runs.front(), style) +
         (runs.size() > 1
              ? "\nEarlier runs with this id, which --all shows in full:\n" + why_list(runs.subspan(1), style)
              : "");
}

std::string why_list(std::span<const Account> all, const WhyStyle& style) {
  if (style.is_json) return json_text({{"jobs", accounts_json(all, style)}}) + "\n";
  TextTable table{"llllrl"};
  table.add({"JOB", "USER", "BEGAN", "STATE", "RUNNING%", "LARGEST FINDING"});
  for (const Account& account : all) {
    const std::vector<accounts::Finding> findings =
        judge(account, [](uid_t /*not shown*/) { return ""; }).findings;
    // Of its whole life. A job that only slept may have run for most of the little work that it had.
    const accounts::Times times = account.total();
    const double whole = times.all_work() + times.idle;
    table.add({account.job, user_name(account.user), time_in(account, 0, "%b %d %H:%M"),
               life_of(account, style),
               whole > 0 ? formatted("{:.0f}", 100 * times.work[accounts::kRunning] / whole) : "-",
               findings.empty()
                   ? "-"
                   : formatted("{}, {:.0f}%", trim(findings.front().kind + " " + findings.front().subject),
                               findings.front().percent)});
  }
  return table.text();
}

}  // namespace nodeward::cli
