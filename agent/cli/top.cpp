#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>

#include "agent/base/accounts.hpp"
#include "agent/base/files.hpp"
#include "agent/cli/this_node.hpp"
#include "agent/cli/top_report.hpp"
#include "agent/cli/verb.hpp"
#include "agent/cores/bind/ledger.hpp"
#include "agent/cores/bind/picture.hpp"
#include "collectors/jobs/monitor.hpp"

namespace nodeward::cli {
namespace {

constexpr auto kTopOptions = std::to_array<Option>({
    {"interval", 0, "SECONDS", "time between reports (default 2)"},
    {"count", 0, "N", "stop after N reports"},
    {"json", 0, "", "print one JSON object for each interval"},
    {"job", 0, "ID", "show only this job, or the elements of this array"},
    {"no-trace", 0, "", "estimate the shares from counters, even as root"},
    kSettingsOption,
});

volatile std::sig_atomic_t is_told_to_leave = 0;

// While it lives, a key needs no Enter, and is not echoed.
class KeyReader {
 public:
  KeyReader() {
    if (::tcgetpgrp(STDIN_FILENO) != ::getpgrp() || ::tcgetattr(STDIN_FILENO, &old_.emplace()) != 0) {
      old_.reset();
      return;
    }
    termios mode = *old_;
    mode.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    mode.c_cc[VMIN] = 1;
    ::tcsetattr(STDIN_FILENO, TCSANOW, &mode);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP})
      static_cast<void>(std::signal(signal, [](int) { is_told_to_leave = 1; }));
  }
  KeyReader(const KeyReader&) = delete;
  KeyReader& operator=(const KeyReader&) = delete;
  ~KeyReader() {
    if (old_) ::tcsetattr(STDIN_FILENO, TCSANOW, &*old_);
  }

  [[nodiscard]] int descriptor() const { return old_ ? STDIN_FILENO : -1; }
  static bool reads_quit() {
    char key = 0;
    return ::read(STDIN_FILENO, &key, 1) != 1 || key == 'q' || key == 'Q';
  }

 private:
  std::optional<termios> old_;
};

// From /sys, because the topology's cache would be a file that outlasts us.
IdSet nodes_holding(const IdSet& cpus) {
  IdSet nodes;
  for (const int node : IdSet::parse(read_attribute("/sys/devices/system/node/online")).value_or({}).ids()) {
    if (IdSet::parse(read_attribute(formatted("/sys/devices/system/node/node{}/cpulist", node)))
            .value_or({})
            .overlaps(cpus))
      nodes.add(node);
  }
  return nodes;
}

std::map<std::string, JobPlace> read_places(const Environment& environment, const jobs::JobTable& table) {
  std::map<std::string, JobPlace> places;
  const std::optional<bind::Ledger> ledger = bind::Ledger::find_existing(environment);
  if (!ledger) return places;
  const bind::LivenessProbe probe;
  for (const bind::Claim& claim :
       ledger->read(probe, Clock::now() + std::chrono::milliseconds{500}).value_or({})) {
    const auto holder = std::ranges::find_if(claim.holders, &bind::Holder::is_alive);
    const jobs::Process* const process =
        holder == claim.holders.end() ? nullptr : table.find(probe.locate(holder->identity).value_or(0));
    if (process == nullptr || process->job.id.empty()) continue;
    const planner::TaskPlan all = union_of(claim.held_tasks());
    places[process->job.id].cpus |= all.allocated;
    places[process->job.id].nodes |= all.nodes.empty() ? nodes_holding(all.allocated) : all.nodes;
  }
  return places;
}

std::string screen_update(const TopReport& report, const Environment& environment) {
  winsize size{};
  ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  // It goes home and clears. That sets no mode that would have to be undone.
  return "\x1b[H\x1b[J" +
         top_screen(report, size.ws_row > 0 ? size.ws_row : 24, bind::wants_colour(environment));
}

// False if the user has asked to leave.
bool watch_until(TimePoint due, jobs::Monitor& monitor, const std::optional<KeyReader>& keys) {
  do {
    const bool has_key = monitor.wait(due, keys ? keys->descriptor() : -1);
    if ((has_key && KeyReader::reads_quit()) || is_told_to_leave != 0) return false;
  } while (Clock::now() < due);
  return true;
}

// Leaves only the wanted job, and the disks and file systems that it uses.
template <typename Shares>
void choose_rows(std::vector<Shares>& all, const std::optional<std::string>& wanted, TopReport& report) {
  for (Shares& shares : all) {
    if (wanted) std::erase_if(shares.jobs, [&](const auto& job) { return !jobs::is_job(job.job, *wanted); });
    for (const auto& job : shares.jobs) {
      if (!report.user_names.contains(job.user)) report.user_names[job.user] = user_name(job.user);
    }
  }
  if (wanted) std::erase_if(all, [](const Shares& shares) { return shares.jobs.empty(); });
}

void refresh(TopReport& report, jobs::Monitor& monitor, const jobs::JobTable& table,
             const Environment& environment) {
  jobs::Shares shares = monitor.refresh();
  report.disks = std::move(shares.disks);
  report.nfs = std::move(shares.nfs);
  report.places = read_places(environment, table);
  choose_rows(report.disks, report.only_job, report);
  choose_rows(report.nfs, report.only_job, report);
}

Result<Answer> top(const Arguments& arguments, const Environment& environment) {
  const Duration interval =
      NW_TRY(settings::parse_seconds(arguments.last("interval").value_or("2")).within("--interval"));
  const std::optional<int> count = NW_TRY(arguments.integer("count", 1, INT_MAX));
  collectors::CollectorSet collectors{NW_TRY(read_this_node(arguments, environment)).settings,
                                      [](std::string_view /*the unknown figure shows it*/) {}};
  TopReport report{.only_job = arguments.last("job")};
  if (report.only_job) NW_TRY(jobs::check_job_id(*report.only_job).within("--job"));
  collectors::MountWatch mounts;
  mounts.refresh("");
  jobs::JobTable table{
      "", {.follows_threads = std::ranges::any_of(mounts.table().all(), &collectors::Mount::is_nfs)}};
  const auto is_wanted = [&](const auto& job) {
    return jobs::is_job(job.first, report.only_job.value_or(""));
  };
  if (report.only_job && std::ranges::none_of(table.jobs(), is_wanted))
    return answer_no(fail("job {} has no process on this node{}", *report.only_job,
                          ::geteuid() == 0 ? "" : " that you may see"));
  jobs::Monitor monitor{
      table, collectors,
      arguments.has("no-trace")
          ? Error{"--no-trace was given"}
          : jobs::Tracer::open().within(::geteuid() == 0 ? "the kernel refuses it" : "it needs root"),
      interval};
  collectors.collect("", Clock::now());
  const bool is_live =
      !arguments.has("json") && ::isatty(STDOUT_FILENO) != 0 && environment.get("TERM") != "dumb";
  std::optional<KeyReader> keys;
  if (is_live) keys.emplace();
  TimePoint due = Clock::now() + interval;
  for (long reports = 0; reports != count && watch_until(due, monitor, keys); ++reports) {
    collectors.collect("", Clock::now());
    refresh(report, monitor, table, environment);
    const std::string text = arguments.has("json") ? top_json(report)
                             : is_live             ? screen_update(report, environment)
                                                   : (reports > 0 ? "\n" : "") + top_tables(report);
    if (const Result<> shown = print(text); !shown) return answer_no(shown.error());
    due = std::max(due + interval, Clock::now() + interval / 2);
  }
  return Answer{};
}

}  // namespace

constexpr Verb kTop{
    .summary = "show which job is keeping each disk or NFS server busy",
    .command =
        {.name = "nodeward top",
         .introduction =
             "Usage: nodeward top [OPTION]...\n"
             "Divides each disk's busy %, and the operations on NFS, among the jobs on this node. As root\n"
             "it measures; otherwise it estimates. On a terminal it is a live view, and q leaves it.",
         .options = kTopOptions,
         .closing = "It needs no daemon, and changes nothing that outlasts it."},
    .run = top,
    .status_on_error = kBadInput};

}  // namespace nodeward::cli
