#include <array>
#include <map>

#include "agent/base/text.hpp"
#include "agent/batch/lsf_commands/job_text.hpp"
#include "agent/batch/net/client.hpp"

namespace nodeward::lsf_commands {
namespace {

constexpr auto kBhistFlags = std::to_array<Flag>({
    kAllFlag,
    kFinishedFlag,
    {"p", "", "pending jobs"},
    kRunningFlag,
    kSuspendedFlag,
    kUserFlag,
    kQueueFlag,
    kHostFlag,
    kNameFlag,
    kProjectFlag,
    {"l", "", "every event"},
    {"UF", "", "as -l, with long lines left whole"},
    {"w", "", "cut nothing"},
    {"n", "N", "accepted: there is one log"},
});

constexpr auto kTimedStatuses =
    std::to_array<const char*>({"PEND", "PSUSP", "RUN", "USUSP", "SSUSP", "UNKWN", "TOTAL"});

std::vector<std::string> seconds_by_status(const protocol::JobView& view, protocol::Time now) {
  std::map<std::string, protocol::Time::duration> spent;
  protocol::JobStatus status =
      view.submission.spec.is_held ? protocol::JobStatus::held : protocol::JobStatus::pending;
  protocol::Time since = view.submission.time;
  std::vector<protocol::Event> events = view.job.history;
  if (!view.job.is_finished()) events.push_back({now});
  for (const protocol::Event& event : events) {
    for (const std::string& key : {std::string{word_for(status)}, std::string{"TOTAL"}})
      spent[key] += std::max(event.time, since) - since;
    since = std::max(event.time, since);
    status = event.status;
  }
  std::vector<std::string> cells;
  for (const char* key : kTimedStatuses)
    cells.push_back(std::to_string(std::chrono::round<std::chrono::seconds>(spent[key]).count()));
  return cells;
}

Result<Output> bhist(const Arguments& arguments, const Environment& environment) {
  protocol::ListJobs request{.filter = NW_TRY(filter_of(arguments)), .wants_details = true};
  request.filter.statuses = statuses_of(arguments);
  const protocol::Time now = protocol::time_now();
  const bool is_long = arguments.has("l") || arguments.has("UF");
  const bool is_wide = arguments.has("w");
  std::vector<Column> columns{{"JOBID", 7},
                              {"USER", 7, is_wide ? Column::Cut::never : Column::Cut::end},
                              {"JOB_NAME", 9, is_wide ? Column::Cut::never : Column::Cut::front}};
  if (is_long) columns = {{"", 1}};
  for (const char* status : kTimedStatuses) columns.push_back({status, is_long ? 8 : 7});
  const FixedWidthTable table{columns};

  std::vector<std::string> parts;
  NW_TRY(net::for_each_job(environment, request, [&](const protocol::JobView& view) {
    std::vector<std::string> cells{std::to_string(view.job.id.number), view.submission.owner.account.name,
                                   job_name(view.submission.spec, view.job.id)};
    if (is_long) cells = {""};
    std::ranges::move(seconds_by_status(view, now), std::back_inserter(cells));
    parts.push_back(is_long ? formatted("{}\nSummary of time in seconds spent in various states:\n{}{}",
                                        details_and_history(view, !arguments.has("UF")), table.header(),
                                        table.row(cells))
                            : table.row(cells));
  }));
  if (parts.empty()) return fail("No matching job found");
  if (is_long) return Output{join(parts, std::string(78, '-') + "\n")};
  return Output{"Summary of time in seconds spent in various states:\n" + table.header() + join(parts, "")};
}

}  // namespace

constexpr LsfCommand kBhist{.name = "bhist",
                            .operands = "[ID]...",
                            .summary = "Shows what has happened to jobs, until CLEAN_PERIOD after their end",
                            .flags = kBhistFlags,
                            .run = bhist,
                            .unsupported = "aff app b C D e f hostfile Jd Lp N S t T"};

}  // namespace nodeward::lsf_commands
