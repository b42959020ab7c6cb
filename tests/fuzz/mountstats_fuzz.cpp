#include "collectors/mountstats.hpp"
#include "tests/fuzz/fuzz.hpp"

void nodeward::fuzz(const std::string& input) {
  const std::vector<collectors::NfsMountStats> mounts = collectors::parse_mountstats(input);
  for (const collectors::NfsMountStats& mount : mounts)
    require(mount.source.find_first_of(" \n") == std::string_view::npos);
  // No mount's lines may reach into another's.
  const std::string twice = input + "\ndevice none mounted on / with fstype ext4\n" + input;
  const std::vector<collectors::NfsMountStats> again = collectors::parse_mountstats(twice);
  require(again.size() == 2 * mounts.size());
  for (std::size_t at = 0; at < again.size(); ++at)
    require(again[at].counters.total_ms == mounts[at % mounts.size()].counters.total_ms);
}
