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
#include "agent/ops/maintenance/notices.hpp"
#include "agent/ops/maintenance/remote_step.hpp"

namespace nodeward::cli {
namespace {

using maintenance::HostProgress;
using maintenance::Rollout;
using maintenance::RolloutStore;
using maintenance::SeenRollout;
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

std::string status_json(const RolloutStore& store, const SeenRollout& seen) {
  const Rollout& rollout = seen.rollout;
  Json hosts = Json::array();
  for (const HostProgress& host : rollout.hosts)
    hosts.push_back({{"name", host.host},
                     {"step", to_string(host.step)},
                     {"since", host.since},
                     {"detail", host.detail},
                     {"log", seen.is_partial ? "" : log_of(store, rollout, host)}});
  const Json all{{"id", rollout.plan.id},
                 {"state", seen.is_partial ? "unknown" : rollout.state()},
                 {"origin", rollout.plan.origin},
                 {"pause_reason", rollout.pause_reason},
                 {"trouble", rollout.trouble},
                 {"has_controller", seen.is_partial ? Json() : Json(seen.has_controller)},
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

std::string partial_table(const Rollout& rollout) {
  TextTable table{"lll"};
  table.add({"HOST", "STEP", "DETAIL"});
  for (const HostProgress& host : rollout.hosts)
    table.add({host.host, is_out(host.step) ? "closed" : std::string{to_string(host.step)}, host.detail});
  return formatted(
      "Rollout {}, as the scheduler shows it\n{}\nIts other hosts are known only on the host that has "
      "started it.\n",
      rollout.plan.id, table.text());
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

using Look = std::function<Result<SeenRollout>()>;

Result<SeenRollout> follow_rollout(const RolloutStore& store, const Look& look, bool is_quiet,
                                   const Environment& environment) {
  constexpr int kMaxRestarts = 3;
  Follower follower;
  for (int restarts = 0;; std::this_thread::sleep_for(kWatchPause)) {
    SeenRollout seen = NW_TRY(look());
    if (seen.is_partial)
      return fail("only the host that has started rollout {} can wait for it", seen.rollout.plan.id);
    if (!seen.has_controller && (seen.rollout.is_settled() || !seen.is_local)) {
      NW_TRY(print(follower.eraser()));
      return seen;
    }
    if (!is_quiet) NW_TRY(follower.show(seen.rollout));
    if (seen.has_controller) continue;
    if (++restarts > kMaxRestarts)
      return fail("the controller keeps stopping; `nodeward maintain run` shows why");
    NW_TRY(maintenance::ensure_controller(store, environment));
  }
}

Result<Answer> report(const RolloutStore& store, const Look& look, const Arguments& arguments,
                      const Environment& environment) {
  const bool waits = arguments.has("wait");
  const SeenRollout seen =
      NW_TRY(waits ? follow_rollout(store, look, arguments.has("json"), environment) : look());
  const Rollout& rollout = seen.rollout;
  const int status = waits && rollout.state() != "done" ? kNo : kYes;
  if (arguments.has("json")) return Answer{status_json(store, seen), status};
  if (seen.is_partial) return Answer{partial_table(rollout)};
  const bool is_stalled = !seen.has_controller && !rollout.is_settled();
  const std::string where = seen.is_local
                                ? ""
                                : formatted("\nIts record is on {}, and commands for it must be run there.\n",
                                            printable(rollout.plan.origin));
  return Answer{
      troubles(store, rollout, is_stalled) + status_table(rollout, is_stalled) + advice(rollout) + where,
      status};
}

Result<Answer> show_status(const Arguments& arguments, const Environment& environment) {
  const RolloutStore store = NW_TRY(maintenance::LocalSetup::read(environment)).store;
  const auto look = [&]() -> Result<SeenRollout> {
    Result<SeenRollout> seen = maintenance::find_latest_rollout(store, environment);
    if (seen ? !seen->rollout.is_over() || arguments.has("wait") : seen.error().code != ENOENT) return seen;
    // An id begins with its time.
    Result<SeenRollout> marked = maintenance::find_rollout_in_scheduler(environment);
    const auto time_of = [](const SeenRollout& each) {
      return each.rollout.plan.id.substr(0, each.rollout.plan.id.rfind('-'));
    };
    return marked && (!seen || time_of(*marked) > time_of(*seen)) ? marked : seen;
  };
  return report(store, look, arguments, environment);
}

}  // namespace

std::string brief_duration(std::int64_t seconds) {
  if (seconds < 120) return formatted("{}s", std::max<std::int64_t>(seconds, 0));
  return seconds < 3600 ? formatted("{}m", seconds / 60)
                        : formatted("{}h{:02}m", seconds / 3600, seconds / 60 % 60);
}

Result<Answer> report_rollout(const RolloutStore& store, const Arguments& arguments,
                              const Environment& environment) {
  const auto look = [&]() -> Result<SeenRollout> {
    // The controller is checked before the record is read, because its last act is to record the end.
    const bool has_controller = store.has_controller();
    return SeenRollout{NW_TRY(store.load()), has_controller, true};
  };
  return report(store, look, arguments, environment);
}

constexpr Verb kMaintainStatus{
    .summary = "show each host's step, and who blocks it",
    .command = {.name = "nodeward maintain status",
                .introduction = "Usage: nodeward maintain status [--wait] [--json]\n"
                                "Shows the latest rollout, from any host: each host's step, and what it "
                                "waits for or why it failed.",
                .options = kStatusOptions,
                .closing = "Exit status with --wait: 0 if every host is done, else 1."},
    .run = show_status};

}  // namespace nodeward::cli
