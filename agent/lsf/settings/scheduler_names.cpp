#include "agent/lsf/settings/scheduler_names.hpp"

#include <array>

#include "agent/base/text.hpp"

namespace nodeward::settings {

namespace {

constexpr auto kSchedulers = std::to_array<SchedulerFacts>({
    {SchedulerKind::ibm_lsf, "lsf", "IBM LSF", "elim.disk"},
    {SchedulerKind::ibm_lsf, "ibm", "IBM LSF", "elim.disk"},
    {SchedulerKind::volclava, "volclava", "volclava", "elim"},
    {SchedulerKind::openlava, "openlava", "OpenLava", "elim"},
    {SchedulerKind::slurm, "slurm", "Slurm", ""},
    {SchedulerKind::nodeward, "nodeward", "nodeward", ""},
});

}  // namespace

const SchedulerFacts& facts_of(SchedulerKind kind) {
  return *std::ranges::find(kSchedulers, kind, &SchedulerFacts::kind);
}

Result<SchedulerKind> parse_scheduler_name(std::string_view name) {
  std::vector<std::string_view> known;
  for (const SchedulerFacts& each : kSchedulers) {
    if (equal_ignoring_case(name, each.name)) return each.kind;
    known.push_back(each.name);
  }
  return fail("unknown scheduler {}{}", quote(name), suggest(lower(name), known));
}

}  // namespace nodeward::settings
