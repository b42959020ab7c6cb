// What has become of a run that has no shepherd. A run is started again only on proof that it never began:
// its file says so, or its serial is higher than any that has begun. Any doubt ends it as lost.
#include "agent/batch/runner/cgroup.hpp"
#include "agent/batch/runner/orphans.hpp"
#include "agent/batch/runner/runs.hpp"

namespace nodeward::runner {
namespace {

// Such an error says nothing about the file.
template <typename T>
bool is_our_shortage(const Result<T>& result) {
  return !result &&
         (result.error().code == EMFILE || result.error().code == ENFILE || result.error().code == ENOMEM);
}

}  // namespace

Result<> Runs::adopt() {
  const Result<> adopted = [&]() -> Result<> {
    highest_serial_ = NW_TRY(spool_.open_serial());
    for (const RunKey& key : NW_TRY(spool_.list())) NW_TRY(adopt(key));
    return Ok{};
  }();
  if (adopted && !runs_.empty())
    listener_.inform(formatted("adopted {} of the last daemon's runs", runs_.size()));
  if (adopted) return Ok{};
  return fail(
      "cannot take over the last daemon's jobs: {}\nThe jobs run on. {}, and start nodewardd again.",
      adopted.error().message,
      is_our_shortage(adopted) ? "Each needs a descriptor: raise `ulimit -n` or LimitNOFILE" : "Fix that");
}

Result<> Runs::adopt(const RunKey& key) {
  Result<Fd> shepherd = reach_shepherd(spool_, key);
  const bool lacks_fifo = !shepherd && shepherd.error().code == ENOENT;
  if (!shepherd && !lacks_fifo && shepherd.error().code != ENXIO) return shepherd.error();
  const Result<RunSpec> run_spec = spool_.read_spec(key);
  if (is_our_shortage(run_spec)) return run_spec.error();
  // The last daemon may have died while it wrote this file, which it does before it makes the FIFO. The
  // serial will tell.
  if (const Result<RunProgress> progress = lacks_fifo ? spool_.read_progress(key) : RunProgress{};
      !progress && progress.error().code == EBADMSG) {
    spool_.remove(key);
    return Ok{};
  }
  Run& run = runs_[key];
  if (run_spec) run.spooled_output = run_spec->spooled_output;
  if (shepherd) {
    watch(key, run, std::move(*shepherd));
    return Ok{};
  }
  NW_TRY(learn_end(key, run));
  if (!run.end) unbegun_.insert(runs_.extract(key).key());
  return Ok{};
}

bool Runs::has_surely_not_begun(const RunKey& key, const protocol::Start& start) {
  if (unbegun_.erase(key) > 0 || start.role != protocol::Start::Role::job) return true;
  if (start.is_repeated) return highest_serial_ && start.serial > highest_serial_->value();
  // The dispatcher repeats its Starts before it sends a new one, so it does not want the others.
  for (const RunKey& unwanted : std::exchange(unbegun_, {})) spool_.remove(unwanted);
  return true;
}

// Leaves the end empty if the shepherd never started the job. Fails if we cannot look for now.
Result<> Runs::learn_end(const RunKey& key, Run& run) const {
  const Result<RunProgress> progress = spool_.read_progress(key);
  if (is_our_shortage(progress)) return progress.error();
  if (progress) std::tie(run.usage, run.end) = std::tie(progress->usage, progress->end);
  if (progress && (progress->shepherd == 0 || run.end)) return Ok{};

  const Result<RunSpec> run_spec = progress ? spool_.read_spec(key) : progress.error();
  if (is_our_shortage(run_spec)) return run_spec.error();
  if (!run_spec) {
    end_in_doubt(key, run, run_spec.error().message);
    return Ok{};
  }
  const bool is_this_boot = run_spec->boot_id == host_settings_.boot_id;
  if (is_this_boot && !run_spec->cgroup.empty()) kill_cgroup(run_spec->cgroup);
  if (is_this_boot) {
    kill_orphans({spool_.job_path(key, ".hosts"), run.usage.pid, progress->job_start_ticks,
                  run_spec->start.submission.owner.account.uid});
  }
  run.end = {.reason = is_this_boot ? "TERM_UNKNOWN: job lost when its shepherd was killed"
                                    : "TERM_HOST_LOST: job lost when its host was rebooted",
             .was_lost = true,
             .time = protocol::time_now()};
  return Ok{};
}

void Runs::end_in_doubt(const RunKey& key, Run& run, std::string_view cause) const {
  if (!host_settings_.cgroups.empty())
    kill_cgroup(formatted("{}/job.{}", host_settings_.cgroups, key.name()));
  kill_orphans({spool_.job_path(key, ".hosts")});
  run.end = {.reason = formatted("TERM_UNKNOWN: job lost: {}", cause),
             .was_lost = true,
             .time = protocol::time_now(),
             .may_still_run = true};
  listener_.warn(formatted("job {} is lost: {}", to_string(key.run.job), cause));
}

}  // namespace nodeward::runner
