// LSF, volclava and OpenLava, through the commands and options that all of them have.
#include <unistd.h>

#include <ctime>
#include <set>

#include "agent/base/accounts.hpp"
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/lsf/settings/site_hosts.hpp"
#include "agent/lsf/syntax/site_files.hpp"
#include "agent/ops/backends/lsf_output.hpp"
#include "agent/ops/backends/lsf_queue_choice.hpp"
#include "agent/ops/backends/scheduler.hpp"
#include "agent/ops/backends/snapshots.hpp"
#include "collectors/health/finding.hpp"

namespace nodeward::backends {
namespace {

// A pending job's host is not listed, so its name says it: TAG.hold.HOST or TAG.errand.HOST.
constexpr std::string_view kHoldWord = "hold";
constexpr std::string_view kRemoteStepWord = "errand";
constexpr std::chrono::seconds kTimeToShowStart{20};
constexpr std::chrono::seconds kGuardTime{60};
constexpr int kMostRequestsToEnd = 40;
constexpr const char* kNoHost = "select[type==any && ncpus<0]";

// LSF signals every process of a job. SIGWINCH leaves its own among them alone.
std::string hold_script(std::chrono::seconds time) {
  return formatted("trap 'kill $!; exit 0' WINCH\nsleep {} &\nwait", time.count());
}

// With LSB_QUERY_PORT, a child of mbatchd answers queries from a copy of its state, for MBD_REFRESH_TIME.
Duration read_staleness(const ProgramRunner& runner) {
  constexpr double kDefaultRefreshSeconds = 10;  // the longer of the defaults that LSF's releases have had
  constexpr double kMargin = 1.1;                // the next child needs a moment to take over
  const syntax::SiteFiles files{runner.environment};
  if (files.parameter("LSB_QUERY_PORT").empty()) return {};
  // Several clusters may share one tree, and a second number is the least time between two copies. The
  // longest time of them all is safe.
  std::vector<std::vector<syntax::Line>> candidates;
  for (const std::string& directory : files.batch_directories("")) {
    if (const auto file = syntax::read_document(directory + "/lsb.params"))
      candidates.push_back(file->lines_of("Parameters"));
  }
  if (candidates.empty()) {
    const std::string printed = runner.output_of({"bparams", "-a"}).value_or("");
    candidates.push_back(syntax::parse_document(printed, "bparams").value_or({}).loose_lines);
  }
  double seconds = 0;
  for (const std::vector<syntax::Line>& lines : candidates) {
    const std::string value = syntax::find_value(lines, "MBD_REFRESH_TIME").value_or("");
    if (value.empty()) seconds = std::max(seconds, kDefaultRefreshSeconds);
    for (const std::string_view word : words(value))
      seconds = std::max(seconds, parse_number(word).value_or(kDefaultRefreshSeconds));
  }
  return from_seconds(kMargin * seconds);
}

// As bsub -b takes it, with no year.
std::string distant_start_time() {
  constexpr std::time_t kSecondsAhead = std::time_t{300} * 24 * 3600;
  const std::time_t then = std::time(nullptr) + kSecondsAhead;
  std::tm parts{};
  ::localtime_r(&then, &parts);
  return formatted("{}:{}:0:0", parts.tm_mon + 1, parts.tm_mday);
}

HostStatusView view_of(const lsf::BatchHost& host, const std::string& tag) {
  HostStatusView view{.slots = host.slots.value_or(0)};
  view.is_up = host.is_up;
  const auto faults = host.load.find(health::kFaultsIndex);
  view.takes_no_jobs = host.status == placement::HostStatus::busy && faults != host.load.end() &&
                       lsf::parse_load(faults->second) > 0;
  if (host.status != placement::HostStatus::closed_by_administrator) return view;
  view.has_our_close = host.comment.find(tag) != std::string::npos;
  if (!view.has_our_close) view.other_close = host.comment;
  return view;
}

void enter_job(const lsf::ListedJob& job, const std::string& tag, const std::string& user, Survey& survey) {
  std::string_view name = job.name;
  const bool has_tag = take_until(name, '.') == tag;
  const bool is_hold = take_until(name, '.') == kHoldWord;
  // The user is checked too, because anybody can give a job that name.
  const auto own_host = has_tag && job.user == user ? survey.find(name) : survey.end();
  if (own_host != survey.end()) {
    own_host->second.tagged.push_back({job.id, is_hold, !job.slots.empty()});
    return;
  }
  for (const auto& [host, slots] : job.slots) {
    if (const auto found = survey.find(host); found != survey.end())
      found->second.jobs.push_back({job.id, job.user, job.state, job.state.ends_with("SUSP")});
  }
}

class LsfRemoteStep final : public RemoteStep {
 public:
  LsfRemoteStep(ProgramRunner runner, std::string job, std::string reply_path)
      : runner_(std::move(runner)), job_(std::move(job)), reply_path_(std::move(reply_path)) {}

  std::optional<RemoteReply> poll() override {
    const Result<lsf::Fate> fate = runner_.read({"bjobs", "-l", job_}, lsf::parse_fate);
    // brun has said that it started. An answer that does not show that yet may be stale, whatever the site's
    // files say.
    const bool shows_start = fate && fate->state != "PEND";
    if (!shows_start && !has_shown_start_ && Clock::now() - started_ < kTimeToShowStart) return std::nullopt;
    has_shown_start_ = true;
    if (!fate) return RemoteReply{.output = fate.error().message};
    if (fate->exit_status) return RemoteReply{fate->exit_status, read_file(reply_path_).value_or("")};
    if (fate->state == "RUN" || fate->state.ends_with("SUSP")) return std::nullopt;
    return RemoteReply{.output = formatted("job {} is {}", job_, fate->state)};
  }

 private:
  ProgramRunner runner_;
  std::string job_;
  std::string reply_path_;
  TimePoint started_ = Clock::now();
  bool has_shown_start_ = false;
};

class Lsf final : public Scheduler {
 public:
  explicit Lsf(const Access& access) : access_(access), runner_(access.runner) {}

  Result<placement::Snapshot> snapshot() override { return lsf_snapshot(runner_); }

  // Hosts are read before jobs. Once a host is seen to be closed, the later list of jobs has all of that
  // host's jobs.
  Result<Survey> survey(const std::string& tag) override {
    const auto hosts = NW_TRY(runner_.read({"bhosts", "-l"}, lsf::parse_hosts));
    Survey survey;
    for (const lsf::BatchHost& host : hosts) survey[host.name] = view_of(host, tag);
    std::map<std::string, int> listed_slots;
    running_.clear();
    for (const lsf::ListedJob& job : NW_TRY(list_jobs(survey))) {
      if (job.state == "RUN") running_.insert(job.id);
      enter_job(job, tag, user_, survey);
      for (const auto& [host, slots] : job.slots) listed_slots[host] += slots;
    }
    for (const lsf::BatchHost& host : hosts) {
      if (host.running_slots + host.suspended_slots > listed_slots[host.name])
        survey[host.name].jobs.push_back({.is_suspended = host.suspended_slots > 0});
    }
    return survey;
  }

  Result<Terms> terms(const std::string& queue, std::span<const std::string> hosts,
                      bool waits_for_gaps) override {
    lsf::QueueNeeds needs{user_, NW_TRY(runner_.read({"bhosts", "-l"}, lsf::parse_hosts)), waits_for_gaps};
    const std::set<std::string> wanted{hosts.begin(), hosts.end()};
    std::erase_if(needs.hosts, [&](const lsf::BatchHost& host) { return !wanted.contains(host.name); });
    const std::vector<lsf::QueuePolicy> queues = NW_TRY(describe_queues(queue));
    Terms terms{.queue = NW_TRY(lsf::choose_queue(queues, needs, access_))};
    // A site's starter might turn every status into 0.
    const std::string& starter = std::ranges::find(queues, terms.queue, &lsf::QueuePolicy::name)->starter;
    terms.counts_failed_jobs =
        starter.empty() || (starter.starts_with("if test -r ") && starter.ends_with("fi;"));
    return terms;
  }

  // bmgroup knows the groups that a program fills too. Only IBM LSF has compute units, and they are in the
  // file.
  Result<HostGroups> groups() override {
    std::vector<std::string> known;
    for (const lsf::BatchHost& host : NW_TRY(runner_.read({"bhosts", "-l"}, lsf::parse_hosts)))
      known.push_back(host.name);
    const syntax::HostFinder finder{known};
    HostGroups found;
    const auto add = [&](std::string_view name, const std::string& type, const syntax::HostSet& set) {
      found.push_back({std::string{name}, type});
      for (const std::size_t member : finder.members(set)) found.back().hosts.push_back(known[member]);
    };
    const std::string listed = runner_.output_of({"bmgroup", "-w", "-r"}).value_or("");
    for (std::string_view line :
         split(listed.starts_with("GROUP_NAME") ? std::string_view{listed} : "", '\n')) {
      const std::string_view name = take_word(line);
      syntax::HostBudget budget;
      const auto set = syntax::HostSet::parse(line.substr(0, line.find('(')), {}, budget);
      if (name != "GROUP_NAME" && set) add(name, "", **set);
    }
    const auto path = syntax::SiteFiles{runner_.environment}.batch_file("lsb.hosts");
    const auto written = settings::HostGroups::of(syntax::read_documents({path.value_or("")}));
    for (const auto& [name, type] : written.units) {
      if (written.sets.contains(lower(name))) add(name, type, *written.sets.at(lower(name)));
    }
    return found;
  }

  // bjobs forgets a job an hour after its end. bhist is slower, but reads the logs.
  Result<std::vector<std::string>> hosts_of(const std::string& job) override {
    Result<std::string> text = runner_.output_of({"bjobs", "-l", job});
    if (!text || text->find("Job <") == std::string::npos)
      text = runner_.output_of({"bhist", "-n", "0", "-l", job});
    if (text && text->find("Job <") == std::string::npos) return fail("it knows no job {}", job);
    return lsf::parse_hosts_of_job(NW_TRY(text));
  }

  Result<std::vector<Target>> list_holds() override {
    std::vector<Target> holds;
    for (const lsf::ListedJob& job : NW_TRY(run_bjobs({"bjobs", "-w", "-u", "all"}))) {
      std::string_view name = job.name;
      const std::string tag{take_until(name, '.')};
      if (tag.starts_with(kTagPrefix) && take_until(name, '.') == kHoldWord)
        holds.push_back({std::string{name}, tag});
    }
    return holds;
  }

  Duration staleness() override {
    if (!staleness_) staleness_ = read_staleness(runner_);
    return *staleness_;
  }

  Result<> hold(const Target& target, int slots, std::chrono::seconds time) override {
    NW_TRY(
        submit(target, kHoldWord, NW_TRY(whole_host(target, slots, "select[type==any]")), hold_script(time)));
    return Ok{};
  }

  // A job that is killed shows as EXIT. So a running hold is asked to end.
  Result<> withdraw(const std::string& job) override {
    if (running_.contains(job) && ++times_asked_[job] <= kMostRequestsToEnd &&
        runner_.order({"bkill", "-s", "WINCH", job}))
      return Ok{};
    return runner_.order({"bkill", job});
  }

  // volclava keeps the first comment of a closed host. So the host must be opened for a moment, in which a
  // forced job keeps all others off.
  Result<> close_anew(const Target& target, int slots, const std::string& reason) override {
    NW_TRY(close(target, reason));
    if (staleness() > Duration{}) return Ok{};
    const auto hosts = NW_TRY(runner_.read({"bhosts", "-l", target.host}, lsf::parse_hosts));
    const std::string& comment = hosts.front().comment;
    if (comment.find(target.tag) == std::string::npos ||
        comment.find(join(words(reason), " ")) != std::string::npos)
      return Ok{};
    const std::string guard = NW_TRY(
        submit(target, kHoldWord, NW_TRY(whole_host(target, slots, kNoHost)), hold_script(kGuardTime)));
    NW_TRY(runner_.order({"brun", "-f", "-m", target.host, guard}));
    // One process, which goes on if we die.
    constexpr const char* kSwap =
        R"(badmin hopen "$0"; for try in $(seq 50); do badmin hclose -C "$1" "$0" && exit; sleep 1; done; exit 1)";
    return runner_.order({"sh", "-c", kSwap, target.host, formatted("{}: {}", target.tag, reason)});
  }

  Result<> close(const Target& target, const std::string& reason) override {
    return runner_.order({"badmin", "hclose", "-C", formatted("{}: {}", target.tag, reason), target.host});
  }

  Result<> open(const Target& target) override { return runner_.order({"badmin", "hopen", target.host}); }

  Result<std::unique_ptr<RemoteStep>> send(const Target& target, const std::string& program,
                                           const std::string& reply_path) override {
    ::unlink(reply_path.c_str());
    const std::string script = formatted("[ -O {} ] && true 2>/dev/null >{} && exec >{} 2>&1\n{}",
                                         shell_word(directory_name(reply_path)), shell_word(reply_path),
                                         shell_word(reply_path), program);
    // No host meets this requirement, so only brun can start the job, even if we die before that.
    Result<std::string> job = submit(target, kRemoteStepWord, {"-R", kNoHost}, script);
    // A site may refuse a job that no host can run. A start time that is months away serves as well.
    if (!job)
      job = submit(target, kRemoteStepWord, {"-R", "select[type==any]", "-b", distant_start_time()}, script);
    if (!job) return job.error();
    NW_TRY(runner_.order({"brun", "-f", "-m", target.host, *job}));
    return std::unique_ptr<RemoteStep>{std::make_unique<LsfRemoteStep>(runner_, *job, reply_path)};
  }

  // volclava's lsrun hangs on standard input and always exits with 0. Without POSIXLY_CORRECT it also takes
  // the remote command's options for its own.
  Result<ProgramResult> run_now(const std::string& host, const std::string& program) override {
    constexpr std::string_view kStatusLabel = "nodeward-status=";
    ProgramRunner runner{runner_.environment, kRunNowLimit};
    runner.environment.set("POSIXLY_CORRECT", "1");
    const std::string wrapped = formatted("({}) </dev/null; echo {}$?", trim(program), kStatusLabel);
    ProgramResult exit = NW_TRY(runner.run({"lsrun", "-m", host, "/bin/sh", "-c", wrapped}));
    const std::size_t label = exit.output.rfind(kStatusLabel);
    if (label == std::string::npos) return fail("lsrun: {}", exit.complaint());
    exit.status = parse_integer<int>(trim(exit.output.substr(label + kStatusLabel.size()))).value_or(1);
    exit.output.resize(label);
    return exit;
  }

 private:
  // bsub's options for a job that leaves room for no other.
  Result<Argv> whole_host(const Target& target, int slots, const char* requirement) const {
    const bool is_exclusive = NW_TRY(describe_queues(target.queue)).front().allows_exclusive;
    if (!is_exclusive && slots == 0)
      return fail("a host with no MXJ can be taken whole only in a queue with EXCLUSIVE=Y");
    Argv options{"-n", std::to_string(std::max(slots, 1)), "-R", requirement};
    if (is_exclusive) options.emplace_back("-x");
    return options;
  }

  Result<std::vector<lsf::ListedJob>> run_bjobs(const Argv& argv) const {
    const ProgramResult exit = NW_TRY(runner_.run(argv));
    if (lsf::lists_no_job(exit.output + exit.errors)) return std::vector<lsf::ListedJob>{};
    if (exit.status != 0) return fail("bjobs: {}", exit.complaint());
    return lsf::parse_jobs(exit.output).within("bjobs -w");
  }

  // For a group with CONDENSE=Y, IBM's bjobs names the group and not the host, unless it is given -X. The
  // open schedulers have neither.
  Result<std::vector<lsf::ListedJob>> list_jobs(const Survey& hosts) {
    const Argv expanding{"bjobs", "-w", "-X", "-u", "all"};
    if (needs_expanding_) return run_bjobs(expanding);
    std::vector<lsf::ListedJob> jobs = NW_TRY(run_bjobs({"bjobs", "-w", "-u", "all"}));
    const auto names_a_group = [&](const lsf::ListedJob& job) {
      return std::ranges::any_of(job.slots, [&](const auto& share) { return !hosts.contains(share.first); });
    };
    if (std::ranges::none_of(jobs, names_a_group)) return jobs;
    Result<std::vector<lsf::ListedJob>> expanded = run_bjobs(expanding);
    needs_expanding_ = static_cast<bool>(expanded);
    return std::move(expanded).value_or(std::move(jobs));
  }

  // All of them, where `queue` is empty.
  Result<std::vector<lsf::QueuePolicy>> describe_queues(const std::string& queue) const {
    Argv argv{"bqueues", "-l"};
    if (!queue.empty()) argv.push_back(queue);
    return runner_.read(argv, lsf::parse_queues);
  }

  Result<std::string> submit(const Target& target, std::string_view kind, const Argv& options,
                             std::string_view script) const {
    Argv argv{"bsub", "-q", target.queue, "-m", target.host, "-o", "/dev/null"};
    argv.insert(argv.end(), {"-J", formatted("{}.{}.{}", target.tag, kind, target.host)});
    argv.insert(argv.end(), options.begin(), options.end());
    return runner_.read(argv, lsf::parse_submission, formatted("#!/bin/sh\n{}\n", script));
  }

  Access access_;
  ProgramRunner runner_;
  std::string user_ = user_name(::geteuid());
  std::optional<Duration> staleness_;
  bool needs_expanding_ = false;
  std::set<std::string> running_;  // jobs, at the last survey
  std::map<std::string, int> times_asked_;
};

}  // namespace

std::unique_ptr<Scheduler> make_lsf(const Access& access) { return std::make_unique<Lsf>(access); }

}  // namespace nodeward::backends
