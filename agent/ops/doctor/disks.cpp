// Whether the kernel's rotational flags can be believed.
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/ops/doctor/doctor.hpp"
#include "collectors/collector_set.hpp"
#include "collectors/disk_load.hpp"

namespace nodeward::doctor {
namespace {

// Empty where there is no cause for doubt.
std::string why_flag_is_doubtful(const std::string& root, const collectors::Device& disk) {
  if (!disk.rotational) return "the kernel does not say whether it rotates";
  if (disk.name.starts_with("xvd")) return "Xen does not pass on what backs a disk";
  if (!*disk.rotational) return "";
  if (disk.name.starts_with("vd")) return "virtio calls every disk rotational";
  if (disk.name.starts_with("nvme")) return "few NVMe drives rotate";
  const std::string device = formatted("{}/sys/block/{}/device/", root, replace_all(disk.name, "/", "!"));
  const std::string make{trim(read_attribute(device + "vendor") + " " + read_attribute(device + "model"))};
  const auto names = [&](std::string_view signs) {
    return std::ranges::any_of(split(signs, '|'),
                               [&](auto sign) { return lower(make).find(sign) != std::string::npos; });
  };
  if (names("ssd|nvme")) return formatted("its model is {}", quote(make));
  if (names("vmware|qemu|virtual|vbox|msft"))
    return formatted("{} is virtual, and may hide SSDs", quote(make));
  if (names("raid|perc|lsi|avago|broadcom|adaptec|mr9|logical"))
    return formatted("{} is a RAID volume, and may hide SSDs", quote(make));
  return "";
}

// With the kernel's flags wiped, only a site's rule can give a device one.
std::vector<collectors::Device> classed_by_rules_alone(std::vector<collectors::Device> devices,
                                                       const CheckedNode& node) {
  for (collectors::Device& device : devices) {
    if (device.inspected) device.inspected->rotational.reset();
  }
  collectors::MountWatch mounts;
  take_inventory(devices, {node.root, std::nullopt, node.config.collecting, [](std::string_view /*said*/) {}},
                 mounts);
  return devices;
}

}  // namespace

void examine_disks(const CheckedNode& node, Diagnoses& diagnoses) {
  const Examination report{diagnoses, "disks"};
  const std::string rules = formatted("Begin Disks in {}", printable(node.nodeward_conf));
  collectors::CollectorSet set{node.config.collecting, [&](std::string_view problem) {
                                 report.doubt(std::string{problem},
                                              "elim.disk --explain shows each device and rule");
                               }};
  const std::vector<collectors::Device>& devices = set.use<collectors::DiskLoad>().devices();
  set.collect(node.root, Clock::now());
  const std::vector<collectors::Device> ruled = classed_by_rules_alone(devices, node);
  std::size_t disks = 0;
  std::size_t ssds = 0;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    const collectors::Device& disk = devices[i];
    if (!disk.counted) continue;
    ++disks;
    ssds += disk.rotational == false ? 1U : 0U;
    const std::string name = printable(disk.name);
    if (const std::string why = why_flag_is_doubtful(node.root, disk); !why.empty() && !ruled[i].rotational) {
      report.doubt(formatted("{} counts as {}, but {}", name,
                             disk.rotational == false ? "an SSD" : "a hard disk", why),
                   formatted("say which it is, with a row `{0} ssd` or `{0} hdd` under {1}", name, rules));
    }
    if (disk.inspected && !disk.inspected->accounted && disk.paths.empty()) {
      report.fault(formatted("the kernel keeps no statistics of {}, so its load is unknown", name),
                   formatted("echo 1 >{}", printable(disk.inspected->iostats_path)));
    }
  }
  if (disks == 0) {
    report.doubt("no local disk counts, so select[diskut...] never chooses this node",
                 formatted("elim.disk --explain says why; an `include` row under {} adds one", rules));
  }
  report.otherwise_ok(formatted("{}, {}", counted(disks - ssds, "hard disk"), counted(ssds, "SSD")));
}

}  // namespace nodeward::doctor
