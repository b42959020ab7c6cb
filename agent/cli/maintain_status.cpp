#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "agent/base/files.hpp"
#include "agent/base/json.hpp"
#include "agent/base/table.hpp"
#include "agent/base/text.hpp"
#include "agent/cli/maintain.hpp"
#include "agent/ops/maintenance/controller.hpp"
#include "agent/ops/maintenance/remote_step.hpp"

namespace nodeward::cli {
namespace {

using maintenance::HostProgress;
using maintenance::Rollout;
using maintenance::RolloutStore;
using maintenance::Step;

constexpr auto kStatusOptions = std::to_array<Option>({kWaitOption, kJsonOption});
constexpr std::size_t kLogLinesShown = 5;
constexpr std::chrono::milliseconds kWatchPause{100};

// The local copy of the end of the host's log, if there is one; else HOST:PATH.
std::string log_of(const RolloutStore& store, const Rollout& rollout, const HostProgress& host) {
  std::string copy = store.log_path(rollout.plan, host.host);
  if (exists(copy)) return copy;
  if (!host.is_touched && host.step != Step::failed) return "";
  return formatted("{}:{}", host.host, maintenance::log_on_host(rollout.plan, host.host));
}

std::string status_json(const RolloutStore& store, const Rollout& rollout) {
  Json hosts = Json::array();
  for (const HostProgress& host : rollout.hosts)
    hosts.push_back({{"name", host.host},
                     {"step", to_string(host.step)},
                     {"since", host.since},
                     {"detail", host.detail},
                     {"log", log_of(store, rollout, host)}});
  const Json all{{"id", rollout.plan.id},
                 {"state", rollout.state()},
                 {"pause_reason", rollout.pause_reason},
                 {"trouble", rollout.trouble},
                 {"has_controller", store.has_controller()},
                 {"scheduler", facts_of(rollout.plan.scheduler).name},
                 {"hosts", hosts}};
  return json_text(all, 2) + "\n";
}

// What needs an administrator, in paragraphs.
std::string troubles(const RolloutStore& store, const Rollout& rollout, bool is_stalled) {
  std::string text;
  if (is_stalled) {
    text += "The controller has stopped, so nothing moves; `nodeward maintain resume` starts another.\n\n";
  } else if (!rollout.trouble.empty()) {
    text += formatted("Waiting for the scheduler: {}\n\n", printable(rollout.trouble));
  }
  for (const HostProgress& host : rollout.hosts) {
    if (host.step != Step::failed) continue;
    text += formatted("{0} has failed: {1}\n{0} stays closed. Log: {2}\n", host.host, printable(host.detail),
                      printable(log_of(store, rollout, host)));
    const std::string log = read_file(store.log_path(rollout.plan, host.host)).value_or("");
    const std::vector<std::string_view> lines = split(log, '\n');
    for (const std::string_view line : std::span{lines}.last(std::min(lines.size(), kLogLinesShown)))
      text += formatted("  {}\n", printable(line.substr(0, 200)));
    text += '\n';
  }
  return text;
}

std::string advice(const Rollout& rollout) {
  if (!rollout.is_settled()) return "";
  const bool can_retry = rollout.count(Step::failed) + rollout.count(Step::skipped) > 0;
  std::string text;
  if (rollout.mode == maintenance::Mode::cancelled) return text;
  if (can_retry) text += "`nodeward maintain retry` takes up the failed and skipped hosts.\n";
  if (!rollout.is_over()) text += "`nodeward maintain resume` goes on with the waiting hosts.\n";
  return text.empty() ? "" : "\n" + text;
}

std::string status_table(const Rollout& rollout, bool is_stalled = false) {
  const maintenance::UnixTime now = maintenance::unix_time_now();
  TextTable table{"llrl"};
  table.add({"HOST", "STEP", "FOR", "DETAIL"});
  for (const HostProgress& host : rollout.hosts)
    table.add({host.host, std::string{to_string(host.step)}, brief_duration(now - host.since), host.detail});
  const std::string why = rollout.pause_reason.empty() ? "" : formatted(" ({})", rollout.pause_reason);
  return formatted("Rollout {} is {}{}: {} of {} done\n{}", rollout.plan.id,
                   is_stalled ? "stalled" : rollout.state(), why, rollout.count(Step::done),
                   counted(rollout.hosts.size(), "host"), table.text());
}

// On a terminal, redraws the table in place. Elsewhere, prints a line for each change.
class Follower {
 public:
  Result<> show(const Rollout& rollout) {
    winsize screen{};
    if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) == 0 && screen.ws_row > 2 && screen.ws_col > 1)
      return redraw(rollout, screen);
    std::string text;
    seen_.resize(rollout.hosts.size());
    for (std::size_t position = 0; position < seen_.size(); ++position) {
      const HostProgress& host = rollout.hosts[position];
      std::string line = formatted("{}: {}{}{}\n", host.host, to_string(host.step),
                                   host.detail.empty() ? "" : ": ", printable(host.detail));
      if (line != seen_[position]) text += line;
      seen_[position] = std::move(line);
    }
    if (std::exchange(trouble_, rollout.trouble) != rollout.trouble && !trouble_.empty())
      text += formatted("waiting for the scheduler: {}\n", printable(trouble_));
    return print(text);
  }

  [[nodiscard]] std::string eraser() const {
    const auto rows = std::ranges::count(drawn_, '\n');
    return rows == 0 ? "" : formatted("\x1b[{}F\x1b[J", rows);
  }

 private:
  Result<> redraw(Rollout rollout, winsize screen) {
    const std::size_t max_rows = screen.ws_row - 2U;
    if (rollout.hosts.size() + 2 > max_rows) {
      std::ranges::stable_sort(rollout.hosts, {}, [](const HostProgress& host) {
        return std::tuple{!is_out(host.step), host.step != Step::failed, host.step != Step::waiting};
      });
    }
    const std::string table = status_table(rollout);
    std::vector<std::string_view> lines = split(table, '\n');
    lines.resize(std::min(lines.size(), max_rows));
    const std::string trouble = printable(rollout.trouble);
    if (!trouble.empty()) lines.emplace_back(trouble);
    std::string text;
    for (const std::string_view line : lines) text.append(line.substr(0, screen.ws_col - 1U)).append("\n");
    if (text == drawn_) return Ok{};
    const std::string erase = eraser();
    drawn_ = text;
    return print(erase + text);
  }

  std::vector<std::string> seen_;
  std::string trouble_;
  std::string drawn_;
};

Result<Rollout> follow_rollout(const RolloutStore& store, bool is_quiet, const Environment& environment) {
  constexpr int kMaxRestarts = 3;
  Follower follower;
  for (int restarts = 0;; std::this_thread::sleep_for(kWatchPause)) {
    // The controller is checked before the record is read, because its last act is to record the end.
    const bool has_controller = store.has_controller();
    Rollout rollout = NW_TRY(store.load());
    if (!has_controller && rollout.is_settled()) {
      NW_TRY(print(follower.eraser()));
      return rollout;
    }
    if (!is_quiet) NW_TRY(follower.show(rollout));
    if (has_controller) continue;
    if (++restarts > kMaxRestarts)
      return fail("the controller keeps stopping; `nodeward maintain run` shows why");
    NW_TRY(maintenance::ensure_controller(store, environment));
  }
}

Result<Answer> show_status(const Arguments& arguments, const Environment& environment) {
  return report_rollout(NW_TRY(maintenance::LocalSetup::read(environment)).store, arguments, environment);
}

}  // namespace

std::string brief_duration(std::int64_t seconds) {
  if (seconds < 120) return formatted("{}s", std::max<std::int64_t>(seconds, 0));
  return seconds < 3600 ? formatted("{}m", seconds / 60)
                        : formatted("{}h{:02}m", seconds / 3600, seconds / 60 % 60);
}

Result<Answer> report_rollout(const RolloutStore& store, const Arguments& arguments,
                              const Environment& environment) {
  const bool waits = arguments.has("wait");
  // The controller is checked before the record is read, because its last act is to record the end.
  const bool had_controller = store.has_controller();
  const Rollout rollout =
      NW_TRY(waits ? follow_rollout(store, arguments.has("json"), environment) : store.load());
  const int status = waits && rollout.state() != "done" ? kNo : kYes;
  if (arguments.has("json")) return Answer{status_json(store, rollout), status};
  const bool is_stalled = !had_controller && !rollout.is_settled();
  return Answer{troubles(store, rollout, is_stalled) + status_table(rollout, is_stalled) + advice(rollout),
                status};
}

constexpr Verb kMaintainStatus{
    .summary = "show each host's step, and who blocks it",
    .command = {.name = "nodeward maintain status",
                .introduction =
                    "Usage: nodeward maintain status [--wait] [--json]\n"
                    "Shows the latest rollout: each host's step, and who blocks it or why it failed.",
                .options = kStatusOptions,
                .closing = "Exit status with --wait: 0 if every host is done, else 1."},
    .run = show_status};

}  // namespace nodeward::cli
