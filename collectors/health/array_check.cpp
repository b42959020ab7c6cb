// Software RAID arrays that lack a member.
#include "agent/base/text.hpp"
#include "collectors/health/backing.hpp"
#include "collectors/health/check.hpp"
#include "collectors/health/mapped_arrays.hpp"

namespace nodeward::health {
namespace {

constexpr const char* kWhole = "all its members";

void report_degraded(Inspection& node, const std::string& name, int missing) {
  if (missing > 0) node.fault(name, kWhole, formatted("it degraded, with {} missing", missing));
}

void check_md_array(Inspection& node, const std::string& name) {
  const std::string directory = formatted("/sys/block/{}/md/", name);
  const std::string degraded = node.read(directory + "degraded");
  const std::string state = node.read(directory + "array_state");
  if (state == "broken") return node.fault(name, kWhole, "it broken");
  if (!degraded.empty()) return report_degraded(node, name, parse_integer<int>(degraded).value_or(0));
  // A firmware RAID's container is `inactive` when it is sound.
  if (state.empty() || state == "inactive" || state == "clear") return;
  // RAID 0 has no `degraded`, and turns `broken` only at the next request for the lost member.
  const bool has_lost_one = node.until_devices_change("members of " + name, [&] {
    return std::ranges::any_of(
        node.list(formatted("/sys/block/{}/slaves", name)),
        [&](const std::string& member) { return backing_of(node.root(), member) == Backing::gone; });
  });
  if (has_lost_one) node.fault(name, kWhole, "it broken");
}

struct MappedArray {
  std::string device;
  std::string name;
  int lost = 0;  // members whose disks are gone; the array notices that only at their next request
};

// LVM names the members of the volume NAME as NAME_rimage_0 and so on.
std::optional<MappedArray> as_mapped_array(Inspection& node, const std::string& device) {
  const auto name_of = [&](const std::string& each) {
    return node.read_once(formatted("/sys/block/{}/dm/name", each));
  };
  const std::vector<std::string> members = node.list(formatted("/sys/block/{}/slaves", device));
  MappedArray array{device, name_of(device)};
  bool is_array = false;
  for (const std::string& member : members) {
    if (!matches_glob("*_[rm]image_[0-9]*", name_of(member)) ||
        matches_glob("*_[rm]image_[0-9]*", array.name))
      continue;
    is_array = true;
    array.lost += backing_of(node.root(), member) == Backing::gone ? 1 : 0;
  }
  if (!is_array && members.size() > 1 && node.root().empty())
    is_array = count_failed_members(device).value_or(-1) >= 0;
  return is_array && backing_of(node.root(), device) != Backing::remote ? std::optional{array} : std::nullopt;
}

void check_mapped_array(Inspection& node, const MappedArray& array) {
  const Result<int> failed = node.root().empty() ? count_failed_members(array.device) : 0;
  if (!failed && array.lost == 0) return node.unknown(array.name, failed.error().message);
  report_degraded(node, array.name, std::max(array.lost, failed ? *failed : 0));
}

void check_arrays(Inspection& node, const Rules& /*rules*/) {
  const std::vector<std::string> devices = node.list_devices("/sys/block");
  for (const std::string& name : devices) {
    if (name.starts_with("md")) check_md_array(node, name);
  }
  const std::vector<MappedArray> mapped = node.until_devices_change("mapped arrays", [&] {
    std::vector<MappedArray> arrays;
    for (const std::string& name : devices) {
      if (auto array = is_numbered(name, "dm-") ? as_mapped_array(node, name) : std::nullopt)
        arrays.push_back(*array);
    }
    return arrays;
  });
  for (const MappedArray& array : mapped) check_mapped_array(node, array);
}

Result<> understand_array(Rule& rule) {
  rule.item = replace_all(replace_all(rule.item, "/dev/mapper/", ""), "/dev/", "");
  return Ok{};
}

}  // namespace

constexpr Check kArrayCheck{
    .name = "array", .item = Check::Item::pattern, .run = check_arrays, .understand = understand_array};

}  // namespace nodeward::health
