#include "agent/batch/lsf_commands/array_summary.hpp"

#include <array>
#include <map>

#include "agent/base/text.hpp"
#include "agent/batch/lsf_commands/job_text.hpp"
#include "agent/batch/net/client.hpp"

namespace nodeward::lsf_commands {
namespace {

constexpr auto kCountedStatuses =
    std::to_array<std::string_view>({"PEND", "DONE", "RUN", "EXIT", "SSUSP", "USUSP", "PSUSP"});

struct ArrayCounts {
  std::string name;
  std::string owner;
  int jobs = 0;
  std::map<std::string_view, int> by_status;
  bool is_wanted = false;
};

// "name[1-100:2,205]%10"
std::string array_name(const protocol::JobSpec& spec) {
  std::vector<std::string> ranges;
  for (const auto& [first, last, step] : spec.array)
    ranges.push_back(first == last
                         ? std::to_string(first)
                         : formatted("{}-{}{}", first, last, step == 1 ? "" : formatted(":{}", step)));
  return formatted("{}[{}]{}", spec.name, join(ranges, ","),
                   spec.array_limit ? formatted("%{}", *spec.array_limit) : "");
}

}  // namespace

Result<Output> list_arrays(const Arguments& arguments, const Environment& environment) {
  for (const char* other : {"o", "json", "l", "UF", "aff", "W"}) {
    if (arguments.has(other)) return fail("-A cannot be used with -{}", other);
  }
  const std::vector<protocol::JobStatus> wanted = statuses_of(arguments);
  std::map<std::int64_t, ArrayCounts> arrays;
  NW_TRY(net::for_each_job(environment, {NW_TRY(filter_of(arguments))}, [&](const protocol::JobView& view) {
    if (view.job.id.index == 0) return;
    ArrayCounts& counts = arrays[view.job.id.number];
    if (counts.jobs++ == 0)
      std::tie(counts.name, counts.owner) =
          std::pair{array_name(view.submission.spec), view.submission.owner.account.name};
    ++counts.by_status[word_for(view.status)];
    counts.is_wanted |= wanted.empty() || contains(wanted, view.status);
  }));
  const auto cut = arguments.has("w") ? Column::Cut::never : Column::Cut::end;
  std::vector<Column> columns{{"JOBID", 8}, {"ARRAY_SPEC", 11, cut}, {"OWNER", 7, cut}, {"NJOBS", -5}};
  for (const std::string_view status : kCountedStatuses)
    columns.push_back({std::string{status}, -std::max(4, static_cast<int>(status.size()))});
  const FixedWidthTable table{columns};
  std::string rows;
  for (auto& [number, counts] : arrays) {
    std::vector<std::string> cells{std::to_string(number), counts.name, counts.owner,
                                   std::to_string(counts.jobs)};
    for (const std::string_view status : kCountedStatuses)
      cells.push_back(std::to_string(counts.by_status[status]));
    if (counts.is_wanted) rows += table.row(cells);
  }
  if (rows.empty())
    return Output{.err = "No job array found\n", .status = arguments.operands.empty() ? 0 : kRefused};
  return Output{(arguments.has("noheader") ? "" : table.header()) + rows};
}

}  // namespace nodeward::lsf_commands
