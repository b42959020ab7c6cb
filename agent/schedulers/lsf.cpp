// LSF, volclava and OpenLava, through the commands and options that all of them have.
#include <unistd.h>

#include "agent/base/accounts.hpp"
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/schedulers/lsf_output.hpp"
#include "agent/schedulers/scheduler.hpp"
#include "agent/schedulers/snapshots.hpp"

namespace nodeward::schedulers {
namespace {

// A pending job's host is not listed, so its name says it: TAG.hold.HOST or TAG.errand.HOST.
constexpr std::string_view kHoldWord = "hold";
constexpr std::string_view kErrandWord = "errand";

HostView view_of(const lsf::BatchHost& host, const std::string& tag) {
  HostView view{.slots = host.slots.value_or(0)};
  view.is_up = (host.status == "ok" || host.status.starts_with("closed_")) && host.status != "closed_LIM";
  if (host.status != "closed_Adm") return view;
  view.has_our_close = host.comment.find(tag) != std::string::npos;
  if (!view.has_our_close) view.other_close = host.comment;
  return view;
}

void enter_job(const lsf::ListedJob& job, const std::string& tag, const std::string& user, Survey& survey) {
  std::string_view name = job.name;
  const bool has_tag = take_until(name, '.') == tag;
  const bool is_hold = take_until(name, '.') == kHoldWord;
  // Anybody can give a job that name.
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

class LsfErrand final : public Errand {
 public:
  LsfErrand(Runner runner, std::string job, std::string reply_path)
      : runner_(std::move(runner)), job_(std::move(job)), reply_path_(std::move(reply_path)) {}

  std::optional<Reply> poll() override {
    const Result<lsf::Fate> fate = runner_.read({"bjobs", "-l", job_}, lsf::parse_fate);
    if (!fate) return Reply{.output = fate.error().message};
    if (fate->exit_status) return Reply{fate->exit_status, read_file(reply_path_).value_or("")};
    if (fate->state == "RUN" || fate->state.ends_with("SUSP")) return std::nullopt;
    return Reply{.output = formatted("job {} is {}", job_, fate->state)};
  }

 private:
  Runner runner_;
  std::string job_;
  std::string reply_path_;
};

class Lsf final : public Scheduler {
 public:
  explicit Lsf(Runner runner) : runner_(std::move(runner)) {}

  Result<placement::Snapshot> snapshot() override { return lsf_snapshot(runner_); }

  // Hosts come first: once a host is seen closed, a later list of jobs can lack none of its own.
  Result<Survey> survey(const std::string& tag) override {
    const auto hosts = NW_TRY(runner_.read({"bhosts", "-l"}, lsf::parse_hosts));
    Survey survey;
    for (const lsf::BatchHost& host : hosts) survey[host.name] = view_of(host, tag);
    std::map<std::string, int> listed_slots;
    for (const lsf::ListedJob& job : NW_TRY(list_jobs())) {
      enter_job(job, tag, user_, survey);
      for (const auto& [host, slots] : job.slots) listed_slots[host] += slots;
    }
    for (const lsf::BatchHost& host : hosts) {
      if (host.running_slots + host.suspended_slots > listed_slots[host.name])
        survey[host.name].jobs.push_back({.is_suspended = host.suspended_slots > 0});
    }
    return survey;
  }

  Result<Terms> terms(const std::string& queue, std::span<const std::string> /*hosts*/) override {
    std::vector<lsf::QueuePolicy> queues = NW_TRY(describe_queues(queue));
    const lsf::QueuePolicy best = *std::ranges::min_element(queues, {}, [](const lsf::QueuePolicy& each) {
      return std::tuple{!each.is_open, !each.objection.empty(), !each.has_all_hosts, each.has_time_limit,
                        each.priority};
    });
    if (!best.is_open) return fail("queue {} is closed; choose another with --queue", quote(best.name));
    if (!best.objection.empty())
      return fail("queue {} {}; choose one that does not with --queue", quote(best.name), best.objection);
    return Terms{.queue = best.name};
  }

  Result<> hold(const Target& target, int slots, std::chrono::seconds time) override {
    const bool is_exclusive = NW_TRY(describe_queues(target.queue)).front().allows_exclusive;
    if (!is_exclusive && slots == 0)
      return fail("a host with no MXJ can be taken whole only in a queue with EXCLUSIVE=Y");
    Argv options{"-n", std::to_string(std::max(slots, 1)), "-R", "select[type==any]"};
    if (is_exclusive) options.emplace_back("-x");
    NW_TRY(submit(target, kHoldWord, options, formatted("sleep {}", time.count())));
    return Ok{};
  }

  Result<> withdraw(const std::string& job) override { return runner_.order({"bkill", job}); }

  Result<> close(const Target& target, const std::string& reason) override {
    return runner_.order({"badmin", "hclose", "-C", formatted("{}: {}", target.tag, reason), target.host});
  }

  Result<> open(const Target& target) override { return runner_.order({"badmin", "hopen", target.host}); }

  Result<std::unique_ptr<Errand>> send(const Target& target, const std::string& program,
                                       const std::string& reply_path) override {
    ::unlink(reply_path.c_str());
    const std::string script = formatted("[ -O {} ] && true 2>/dev/null >{} && exec >{} 2>&1\n{}",
                                         shell_word(directory_name(reply_path)), shell_word(reply_path),
                                         shell_word(reply_path), program);
    // No host meets this requirement, so only brun can start the job, even if we die before that.
    const std::string job =
        NW_TRY(submit(target, kErrandWord, {"-R", "select[type==any && ncpus<0]"}, script));
    NW_TRY(runner_.order({"brun", "-f", "-m", target.host, job}));
    return std::unique_ptr<Errand>{std::make_unique<LsfErrand>(runner_, job, reply_path)};
  }

 private:
  Result<std::vector<lsf::ListedJob>> list_jobs() const {
    const Exit exit = NW_TRY(runner_.run({"bjobs", "-w", "-u", "all"}));
    if (lsf::lists_no_job(exit.output + exit.errors)) return std::vector<lsf::ListedJob>{};
    if (exit.status != 0) return fail("bjobs: {}", exit.complaint());
    return lsf::parse_jobs(exit.output).within("bjobs -w");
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

  Runner runner_;
  std::string user_ = user_name(::geteuid());
};

}  // namespace

std::unique_ptr<Scheduler> make_lsf(const Access& access) { return std::make_unique<Lsf>(access.runner); }

}  // namespace nodeward::schedulers
