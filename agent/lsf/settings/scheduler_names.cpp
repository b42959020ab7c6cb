#include "agent/lsf/settings/scheduler_names.hpp"

#include <array>

#include "agent/base/text.hpp"

namespace nodeward::settings {

Result<SchedulerKind> parse_scheduler_name(std::string_view name) {
  constexpr auto kNames = std::to_array<std::pair<std::string_view, SchedulerKind>>({
      {"lsf", SchedulerKind::ibm_lsf},
      {"ibm", SchedulerKind::ibm_lsf},
      {"volclava", SchedulerKind::volclava},
      {"openlava", SchedulerKind::openlava},
      {"slurm", SchedulerKind::slurm},
      {"nodeward", SchedulerKind::nodeward},
  });
  std::vector<std::string_view> known;
  for (const auto& [word, kind] : kNames) {
    if (equal_ignoring_case(name, word)) return kind;
    known.push_back(word);
  }
  return fail("unknown scheduler {}{}", quote(name), suggest(lower(name), known));
}

}  // namespace nodeward::settings
