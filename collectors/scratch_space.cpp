#include "collectors/scratch_space.hpp"

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "collectors/ext4_state.hpp"
#include "collectors/free_space.hpp"

namespace nodeward::collectors {
namespace {

// The probe's answer is one of these words or a number of MB, and then any problem.
constexpr std::string_view kAbsent = "absent";
constexpr std::string_view kUnknown = "unknown";

std::string examine_scratch(const std::string& root, const MountTable& mounts,
                            const std::vector<std::string>& directories) {
  const MountTable fstab = parse_fstab(read_file(root + "/etc/fstab").value_or(""));
  for (const std::string& directory : directories) {
    // The empty mount point would show the free space of the file system above it.
    if (missing_mount(root, mounts, fstab, directory) != nullptr)
      return formatted("{}  is not mounted, though /etc/fstab has its file system", kUnknown);
    const Result<FreeSpace> space = measure_free_space(root + directory);
    if (!space && space.error().code == ENOENT) continue;
    if (!space) return formatted("{} : {}", kUnknown, space.error().message);
    const Mount* const mount = mount_holding(root, mounts, directory);
    const bool is_closed_to_us = space->is_read_only || (mount != nullptr && mount->is_read_only());
    if (mount != nullptr && root.empty() && mount->is_ext4() &&
        has_ext4_stopped(*mount, directory, device_below(root, *mount), read_attribute).value_or(false))
      return "0  is read-only";
    if (mounts.is_read_only_view() ? mount != nullptr && mount->is_file_system_read_only : is_closed_to_us)
      return "0  is read-only";
    return formatted("{}", space->has_no_inodes() ? 0 : space->mb);
  }
  return formatted("{} : {}", kAbsent, std::strerror(ENOENT));
}

}  // namespace

void ScratchSpace::plan(const Sample& sample) {
  const std::vector<std::string>& directories = sample.settings.scratch_directories;
  std::string key = "scratchfree " + sample.root;
  for (const std::string& directory : directories) {
    // A process that is stuck on a mount says nothing about a new mount in its place.
    const Mount* const mount = mounts_.table().holding(directory);
    key += formatted(" {} {}", directory, mount != nullptr ? mount->id : "");
  }
  prober_.set_probes({{key, [this, root = sample.root, directories] {
                         return examine_scratch(root, mounts_.table(), directories);
                       }}});
}

void ScratchSpace::collect(const Sample& sample) {
  const std::string subject = "scratchfree: " + printable(join(sample.settings.scratch_directories, " or "));
  if (!prober_.is_passing() && mounts_.refresh(sample.root)) plan(sample);
  // A mount that is slow but alive is reported one sample late.
  const bool was_stuck = prober_.outcome(0).stuck_since.has_value();
  prober_.follow({});
  const bool has_late_answer = was_stuck && !prober_.outcome(0).stuck_since;
  if (!prober_.is_passing()) prober_.start_pass(Clock::now());
  prober_.follow(2 * kLongestWait);

  const Prober::Outcome& outcome = prober_.outcome(0);
  if (!outcome.answer || !outcome.failure.empty() || (outcome.stuck_since && !has_late_answer)) {
    reading_ = Reading::of(std::nullopt);
    return sample.warn(subject + (outcome.failure.empty() ? " does not answer" : ": " + outcome.failure));
  }
  std::string_view problem = *outcome.answer;
  const std::string_view figure = take_until(problem, ' ');
  reading_ = figure == kAbsent ? Reading::absent() : Reading::of(parse_number(figure));
  if (!problem.empty()) sample.warn(subject + std::string{problem});
}

}  // namespace nodeward::collectors
