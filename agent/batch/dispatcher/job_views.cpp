#include "agent/batch/dispatcher/admission.hpp"
#include "agent/batch/dispatcher/filter.hpp"
#include "agent/batch/dispatcher/scheduling.hpp"
#include "agent/batch/dispatcher/views.hpp"

namespace nodeward::dispatcher {
namespace {

// A page is made in one go, while every other client waits.
constexpr std::size_t kJobsInAPage = 1000;
constexpr std::size_t kBytesInAPage = 4 << 20;

// What all the jobs of one line have in common.
struct Prospects {
  std::string requirement;
  std::vector<wire::PendingReason> reasons;
};

// With no `unheld`, gives no reasons.
Prospects prospects_of(const Core& core, const wire::Submission& submission,
                       const std::optional<placement::Snapshot>& unheld) {
  const Result<placement::Request> request = request_of(core, submission);
  if (!request) return {.reasons = {{request.error().message}}};
  Prospects prospects{.requirement = to_string(request->requirement)};
  if (!unheld) return prospects;
  for (placement::Obstacle& obstacle : explain(*unheld, *request))
    prospects.reasons.push_back({std::move(obstacle.summary), obstacle.hosts, std::move(obstacle.details)});
  if (!prospects.reasons.empty()) return prospects;
  prospects.reasons.push_back(
      {place(core.hosts.live, *request)
           ? "New job is waiting for scheduling"
           : "Free slots are kept for a wide or exclusive job that is ahead in line"});
  return prospects;
}

wire::JobView plain_view(const Core& core, const Job& job, const wire::Account& viewer) {
  wire::JobView view{core.submission_of(job.id), job, std::string{core.status_of(job)},
                     core.priority_of(job.id)};
  view.submission.owner.account.groups.clear();
  // A command line is public, as in ps, but people keep secrets in scripts.
  if (view.submission.spec.is_script && viewer.uid != view.submission.owner.account.uid && viewer.uid != 0)
    view.submission.spec.command = "(script)";
  view.combined_requirement = job.effective_requirement;
  return view;
}

}  // namespace

Result<wire::JobList> list_jobs(const Core& core, const wire::Caller& caller, const wire::ListJobs& request) {
  wire::JobList list;
  std::size_t bytes = 0;
  std::map<std::string, Prospects> by_line;
  const auto unheld = request.wants_reasons ? std::optional{core.hosts.without_held_back()} : std::nullopt;
  NW_TRY(for_each_job(core, caller, request.filter, request.after, [&](const Job& job) {
    list.has_more = list.jobs.size() >= kJobsInAPage || bytes >= kBytesInAPage;
    if (list.has_more) return false;
    wire::JobView& view = list.jobs.emplace_back(plain_view(core, job, caller.account));
    if (job.state == Job::State::pending && (request.wants_reasons || request.wants_details)) {
      const auto [known, is_new] = by_line.try_emplace(core.jobs.family(job.id.number)->line);
      if (is_new) known->second = prospects_of(core, view.submission, unheld);
      view.combined_requirement = known->second.requirement;
      const auto own_reason = reason_not_tried(core, job);
      view.reasons = own_reason ? std::vector<wire::PendingReason>{{*own_reason}} : known->second.reasons;
    }
    if (!request.wants_details) {
      view.job.history.clear();
      for (wire::Share& share : view.job.shares) share.tasks.clear();
    }
    bytes += wire::encode(view).size();
    return true;
  }));
  return list;
}

std::optional<Result<wire::JobList>> outcome_of(const Core& core, const wire::AwaitJob& request) {
  const Family* const family = core.jobs.family(request.number);
  if (family == nullptr) return fail("Job <{}> is not found", request.number);
  if (!family->is_finished()) return std::nullopt;
  const auto failed = std::ranges::find_if(
      family->jobs, [](const auto& each) { return each.second.state == Job::State::exited; });
  return wire::JobList{
      {plain_view(core, (failed != family->jobs.end() ? failed : family->jobs.begin())->second,
                  {.uid = static_cast<uid_t>(-1)})}};
}

}  // namespace nodeward::dispatcher
