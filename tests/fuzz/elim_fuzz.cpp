#include <climits>

#include "agent/base/text.hpp"
#include "collectors/diskstats.hpp"
#include "collectors/mounts.hpp"
#include "elim/protocol.hpp"
#include "tests/fuzz/fuzz.hpp"

// What the ELIM reads as it runs: a sibling's output, /proc/diskstats and the mount table.
void nodeward::fuzz(const std::string& input) {
  const auto on_report = [](const std::vector<elim::Pair>& pairs) {
    std::string line;
    const std::size_t taken = elim::compose_line(pairs, 0, line);
    require(line.size() <= PIPE_BUF && words(line).size() == 1 + 2 * taken);
  };
  elim::ReportReader{}.feed(input, {on_report, [](std::string_view, elim::ReportReader::Breach) {}});

  std::string_view lines = input;
  const auto before = collectors::parse_disk_line(take_until(lines, '\n'));
  const auto after = collectors::parse_disk_line(take_until(lines, '\n'));
  if (const auto change =
          before && after ? change_between(before->counters, after->counters) : std::nullopt) {
    const double busy = figures_of(*change, std::chrono::seconds{1}).busy_percent;
    require(busy >= 0 && busy <= 100);
  }
  for (const collectors::MountTable& table :
       {collectors::parse_mounts(input), collectors::parse_fstab(input)}) {
    for (const collectors::Mount& mount : table.all()) {
      require(table.holding(mount.point) != nullptr);
      require(table.at(mount.point)->needs_no_server() || !table.is_reached_without_server(mount.point));
    }
  }
}
