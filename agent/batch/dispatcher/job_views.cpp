#include "agent/batch/dispatcher/admission.hpp"
#include "agent/batch/dispatcher/filter.hpp"
#include "agent/batch/dispatcher/scheduling.hpp"
#include "agent/batch/dispatcher/views.hpp"

namespace nodeward::dispatcher {
namespace {

constexpr std::size_t kJobsInAPage = 1000;
constexpr std::size_t kBytesInAPage = 4 << 20;

// What all the pending jobs of one request class have in common.
struct PendingSummary {
  std::string requirement;
  std::vector<protocol::PendingReason> reasons;
};

// With no `unheld`, gives no reasons.
PendingSummary pending_summary_of(const Core& core, const protocol::Submission& submission,
                                  const std::optional<placement::Snapshot>& unheld) {
  const Result<placement::Request> request = request_of(core, submission);
  if (!request) return {.reasons = {{request.error().message}}};
  PendingSummary summary{.requirement = to_string(request->requirement)};
  if (!unheld) return summary;
  for (placement::Obstacle& obstacle : explain(*unheld, *request))
    summary.reasons.push_back({std::move(obstacle.summary), obstacle.hosts, std::move(obstacle.details)});
  if (!summary.reasons.empty()) return summary;
  summary.reasons.push_back({place(core.hosts.live, *request) ? "New job is waiting for scheduling"
                             : core.hosts.holds_slots_back()
                                 ? "Free slots are kept for a wide or exclusive job that is ahead in line"
                                 : "Resources are kept for the reservation of a job that is ahead in line"});
  return summary;
}

protocol::JobView plain_view(const Core& core, const Job& job, const protocol::Account& viewer,
                             bool has_submission = true) {
  protocol::JobView view{.job = job, .status = core.status_of(job), .priority = core.priority_of(job.id)};
  if (has_submission) view.submission = core.submission_of(job.id);
  view.submission.owner.account.groups.clear();
  // A command line is public, as in ps, but people keep secrets in scripts.
  if (view.submission.spec.is_script && viewer.uid != view.submission.owner.account.uid && viewer.uid != 0)
    view.submission.spec.command = "(script)";
  view.combined_requirement = job.effective_requirement;
  return view;
}

}  // namespace

bool fill_page(const Core& core, const protocol::Caller& caller, const protocol::ListJobs& request,
               JobScan& scan, JobPage& page, const HasTime& has_time) {
  protocol::JobList& list = page.list;
  std::map<std::string, PendingSummary> by_class;
  const auto unheld = request.wants_reasons ? std::optional{core.hosts.without_held_back()} : std::nullopt;
  const auto add = [&](const Job& job) {
    list.has_more = list.jobs.size() >= kJobsInAPage || page.bytes >= kBytesInAPage;
    if (list.has_more) return false;
    const bool is_shared = !list.jobs.empty() && list.jobs.back().job.id.number == job.id.number;
    protocol::JobView& view = list.jobs.emplace_back(plain_view(core, job, caller.account, !is_shared));
    if (job.state == Job::State::pending && (request.wants_reasons || request.wants_details)) {
      const auto [known, is_new] = by_class.try_emplace(core.jobs.array(job.id.number)->request_class);
      if (is_new) known->second = pending_summary_of(core, core.submission_of(job.id), unheld);
      view.combined_requirement = known->second.requirement;
      const auto own_reason = reason_not_tried(core, job);
      view.reasons = own_reason ? std::vector<protocol::PendingReason>{{*own_reason}} : known->second.reasons;
    }
    if (!request.wants_details) {
      view.job.history.clear();
      for (protocol::Share& share : view.job.shares) share.tasks.clear();
    }
    page.bytes += protocol::encode(view).size();
    return true;
  };
  return scan.advance(core, add, has_time);
}

std::optional<Result<protocol::JobList>> outcome_of(const Core& core, const protocol::AwaitJob& request) {
  const JobArray* const array = core.jobs.array(request.number);
  if (array == nullptr) return fail("Job <{}> is not found", request.number);
  if (!array->is_finished()) return std::nullopt;
  const auto failed = std::ranges::find_if(
      array->jobs, [](const auto& each) { return each.second.state == Job::State::exited; });
  return protocol::JobList{
      {plain_view(core, (failed != array->jobs.end() ? failed : array->jobs.begin())->second,
                  {.uid = static_cast<uid_t>(-1)})}};
}

}  // namespace nodeward::dispatcher
