#include "agent/ops/maintenance/notices.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/lsf/syntax/site_files.hpp"
#include "agent/ops/maintenance/host_step.hpp"
#include "agent/ops/maintenance/record.hpp"

namespace nodeward::maintenance {
namespace {

constexpr Duration kBetweenSignsOfLife = std::chrono::minutes{1};
// With room for a scheduler that is slow to answer, and for clocks that differ.
constexpr std::time_t kSilentSeconds = 600;

std::string board_beside_lsf_conf(const Environment& environment) {
  const auto conf = real_path(syntax::SiteFiles{environment}.lsf_conf().value_or(""));
  return conf ? directory_name(*conf) + "/nodeward-rollouts" : "";
}

bool is_more_recent(const SeenRollout& a, const SeenRollout& b) {
  const auto order = [](const SeenRollout& each) {
    const auto last = std::ranges::max_element(each.rollout.hosts, {}, &HostProgress::since);
    return std::pair{!each.rollout.is_over(), last == each.rollout.hosts.end() ? 0 : last->since};
  };
  return a.rollout.plan.id != b.rollout.plan.id && order(a) > order(b);
}

}  // namespace

NoticeBoard::NoticeBoard(const RolloutPlan& plan)
    : directory_(is_lsf(plan.scheduler) && !plan.origin.empty()
                     ? board_beside_lsf_conf(Environment{plan.environment})
                     : "") {}

Result<> NoticeBoard::post(Rollout rollout) {
  if (directory_.empty()) return Ok{};
  // Every user can read the copy, so it has no command or variable.
  RolloutPlan& plan = rollout.plan;
  plan.environment.clear();
  plan.check.clear();
  plan.settings = {.host_directory = plan.settings.host_directory};
  std::string text = to_record(rollout);
  const std::string path = formatted("{}/{}.json", directory_, plan.origin);
  if (posted_.empty()) posted_ = read_file(path, 256 * kMiB).value_or("");
  if (text == posted_ && Clock::now() - posted_at_ < kBetweenSignsOfLife) return Ok{};
  posted_at_ = Clock::now();
  if (std::exchange(posted_, text) == text && ::utimensat(AT_FDCWD, path.c_str(), nullptr, 0) == 0)
    return Ok{};
  if (struct stat above{}; !exists(directory_) && ::stat(directory_name(directory_).c_str(), &above) == 0) {
    NW_TRY(make_directory(directory_, 0755));
    // So that the LSF administrator can post there after root has.
    [[maybe_unused]] const int ignored = ::lchown(directory_.c_str(), above.st_uid, above.st_gid);
  }
  return replace_file(path, posted_, 0644, Sync::no);
}

Result<SeenRollout> find_latest_rollout(const RolloutStore& store, const Environment& environment) {
  // The controller is checked before the record is read, because its last act is to record the end.
  const bool has_controller = store.has_controller();
  Result<Rollout> own = store.load();
  Result<SeenRollout> latest = Error{own ? "" : own.error().message, store.has_rollout() ? 0 : ENOENT};
  if (own) latest = SeenRollout{std::move(*own), has_controller, true};
  if (latest ? !latest->rollout.is_over() : store.has_rollout() && own.error().code != EACCES) return latest;
  const std::string board = board_beside_lsf_conf(environment);
  for (const std::string& name : list_directory(board)) {
    const std::string path = formatted("{}/{}", board, name);
    Result<Rollout> posted = parse_record(read_file(path, 256 * kMiB).value_or(""));
    struct stat status {};
    if (!posted || name.starts_with('.') || ::stat(path.c_str(), &status) != 0) continue;
    const bool lives = !posted->is_settled() && std::time(nullptr) - status.st_mtime < kSilentSeconds;
    SeenRollout seen{std::move(*posted), lives};
    if (!latest || is_more_recent(seen, *latest)) latest = std::move(seen);
  }
  return latest;
}

Result<SeenRollout> find_rollout_in_scheduler(const Environment& environment) {
  SeenRollout seen{.has_controller = true, .is_partial = true};
  RolloutPlan& plan = seen.rollout.plan;
  plan.scheduler = NW_TRY(backends::choose_scheduler({}, environment));
  const auto scheduler = backends::make_scheduler(
      plan.scheduler, {{backends::scheduler_environment(environment), std::chrono::seconds{10}}});
  backends::Survey survey = NW_TRY(scheduler->survey("no rollout has this tag"));
  std::map<std::string, std::map<std::string, HostProgress>> marked;  // by the rollout's id, and by host
  for (const backends::Target& hold : NW_TRY(scheduler->list_holds())) {
    if (!survey.contains(hold.host)) continue;
    const std::string blockers = describe_blockers(survey[hold.host]);
    marked[hold.tag.substr(backends::kTagPrefix.size())][hold.host] = {
        .host = hold.host, .detail = blockers.empty() ? "its turn" : blockers};
  }
  for (const auto& [host, view] : survey) {
    if (const auto close = backends::find_rollout_close(view.other_close.value_or("")))
      marked[close->id][host] = {
          .host = host, .step = close->has_failed ? Step::failed : Step::closing, .detail = close->reason};
  }
  if (marked.empty()) return Error{"the scheduler shows none", ENOENT};
  plan.id = printable(marked.rbegin()->first);
  for (const auto& [name, host] : marked.rbegin()->second) seen.rollout.hosts.push_back(host);
  return seen;
}

}  // namespace nodeward::maintenance
