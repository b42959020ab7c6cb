#include "collectors/health/mapped_arrays.hpp"

#include <fcntl.h>
#include <linux/dm-ioctl.h>
#include <sys/ioctl.h>

#include <array>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::health {

Result<int> count_failed_members(const std::string& device) {
  const Fd control{::open("/dev/mapper/control", O_RDWR | O_CLOEXEC)};
  if (!control) return fail_errno("/dev/mapper/control");
  struct Request {
    dm_ioctl header;
    std::array<char, 16384> targets;
  } request{};
  request.header.version[0] = DM_VERSION_MAJOR;
  request.header.data_size = sizeof request - 1;  // so the text always ends in a zero
  request.header.data_start = offsetof(Request, targets);
  request.header.flags = DM_NOFLUSH_FLAG;  // or a thin pool would write to its disk
  read_attribute(formatted("/sys/block/{}/dm/name", device)).copy(request.header.name, DM_NAME_LEN - 1);
  if (::ioctl(control.get(), DM_TABLE_STATUS, &request) != 0)
    return errno == ENXIO ? Result<int>{-1} : fail_errno("cannot ask the device mapper");
  // An array has one target.
  if (request.header.target_count != 1 || (request.header.flags & DM_BUFFER_FULL_FLAG) != 0) return -1;
  dm_target_spec target{};
  std::memcpy(&target, request.targets.data(), sizeof target);
  return count_failed_members(target.target_type, &request.targets.at(sizeof target));
}

// "raid1 2 AD 2048/2048 idle 0" for raid, and "2 253:0 253:1 16/16 1 AD 1 core" for mirror. Each member has a
// letter: A or a while it lives (kernel: admin-guide/device-mapper/dm-raid.rst).
int count_failed_members(std::string_view target, std::string_view status) {
  const std::vector<std::string_view> fields = words(status);
  if (fields.empty() || (target != "raid" && target != "mirror")) return -1;
  const std::size_t at = target == "raid" ? 2 : parse_integer<std::uint16_t>(fields.front()).value_or(0) + 3U;
  if (at >= fields.size()) return -1;
  return static_cast<int>(
      std::ranges::count_if(fields[at], [](char letter) { return letter != 'A' && letter != 'a'; }));
}

}  // namespace nodeward::health
