#include "agent/cores/topology/device_discovery.hpp"

#include <array>

#include "agent/base/text.hpp"
#include "collectors/pci.hpp"

namespace nodeward::topology {
namespace {

using planner::Device;

// Names and UUIDs go into variables and lists, so a file cannot bring any others.
std::string if_plain(std::string_view text) {
  const auto is_plain = [](char c) { return is_name_char(c) || c == '-' || c == '.'; };
  return std::ranges::all_of(text, is_plain) ? std::string{text} : "";
}

std::string info_of(hwloc_obj_t object, std::string_view name) {
  for (const hwloc_info_s& info : std::span{object->infos, object->infos_count}) {
    if (info.name == name) return if_plain(info.value);
  }
  return "";
}

std::string address_of(hwloc_obj_t function) {
  const auto& pci = function->attr->pcidev;
  return formatted("{:04x}:{:02x}:{:02x}.{:x}", pci.domain, pci.bus, pci.dev, pci.func);
}

std::optional<Device::Fabric> fabric_of(const collectors::PciIds& ids) {
  constexpr unsigned kEthernetClass = 0x0200;
  // InfiniBand, Omni-Path, and the two classes that older InfiniBand cards have.
  if (contains(std::array{0x0207U, 0x0208U, 0x0c06U}, ids.device_class)) return Device::Fabric::cluster;
  constexpr unsigned kMellanox = 0x15b3, kOtherNetworkClass = 0x0280, kCray = 0x17db;
  if (ids.device_class == kOtherNetworkClass && ids.vendor == kMellanox) return Device::Fabric::cluster;
  if (ids.device_class != kEthernetClass) return std::nullopt;
  return ids.vendor == kCray ? Device::Fabric::cluster : Device::Fabric::ethernet;  // Slingshot
}

// A child is a name that the kernel or a vendor's library has for the device.
void read_gpu_child(hwloc_obj_t child, std::string_view name, Device& gpu) {
  const auto number_after = [&](std::string_view prefix) {
    return name.starts_with(prefix) ? parse_integer<int>(name.substr(prefix.size())) : std::nullopt;
  };
  const bool is_amd = gpu.vendor == collectors::kAmd;
  gpu.index = number_after(is_amd ? "rsmi" : "nvml").value_or(gpu.index);
  if (is_amd && gpu.index < 0) gpu.index = number_after("opencl0d").value_or(-1);
  if (gpu.vendor != collectors::kNvidia) gpu.minor = number_after("renderD").value_or(gpu.minor);
  if (const std::string uuid = info_of(child, is_amd ? "AMDUUID" : "NVIDIAUUID"); !uuid.empty())
    gpu.uuid = is_amd ? "GPU-" + uuid : uuid;
}

void read_nic_child(hwloc_obj_t child, std::string_view name, Device& nic) {
  const hwloc_obj_osdev_type_t type = child->attr->osdev.type;
  if (type == HWLOC_OBJ_OSDEV_NETWORK && nic.name.empty()) nic.name = if_plain(name);
  if (type != HWLOC_OBJ_OSDEV_OPENFABRICS) return;
  nic.name = if_plain(name);
  nic.fabric = std::max(nic.fabric, Device::Fabric::fast_ethernet);
  const std::array states{info_of(child, "Port1State"), info_of(child, "Port2State")};
  nic.is_down = !states[0].empty() && !contains(states, "4");  // 4 is ACTIVE
}

// The driver's library has a name for each partition of an AMD card.
planner::Devices with_children(hwloc_obj_t function, const Device& bare) {
  planner::Devices parts{bare};
  bool has_amd_name = false;
  for (hwloc_obj_t child = function->io_first_child; child != nullptr; child = child->next_sibling) {
    if (child->type != HWLOC_OBJ_OS_DEVICE || child->name == nullptr) continue;
    if (is_numbered(child->name, "rsmi") && std::exchange(has_amd_name, true)) parts.push_back(parts.back());
    (bare.kind == Device::Kind::nic ? read_nic_child : read_gpu_child)(child, child->name, parts.back());
  }
  return parts;
}

// The notes of each partition begin with NodewardDown.
planner::Devices with_notes(hwloc_obj_t function, const planner::Devices& parts) {
  planner::Devices noted;
  for (const hwloc_info_s& info : std::span{function->infos, function->infos_count}) {
    const std::string_view name = info.name;
    const std::string value = if_plain(info.value);
    if (name == "NodewardDown") noted.emplace_back(parts.front()).is_down = value == "1";
    if (noted.empty()) continue;
    if (name == "NodewardUUID") noted.back().uuid = value;
    if (name == "NodewardIndex") noted.back().index = parse_integer<int>(value).value_or(-1);
    if (name == "NodewardMinor") noted.back().minor = parse_integer<int>(value).value_or(-1);
  }
  return noted.empty() ? parts : noted;
}

}  // namespace

planner::Devices devices_in(hwloc_topology_t topology, const IdSet& all_cpus) {
  planner::Devices devices;
  for (hwloc_obj_t function : objects_of(topology, HWLOC_OBJ_PCI_DEVICE)) {
    const auto& pci = function->attr->pcidev;
    const collectors::PciIds ids{pci.class_id, pci.vendor_id, pci.device_id};
    const std::optional<Device::Fabric> fabric = fabric_of(ids);
    if (!fabric && !is_gpu(ids)) continue;
    Device device{.kind = fabric ? Device::Kind::nic : Device::Kind::gpu,
                  .address = address_of(function),
                  .vendor = ids.vendor,
                  .model = ids.device,
                  .fabric = fabric.value_or(Device::Fabric::ethernet)};
    hwloc_obj_t above = function->parent;
    for (; above->cpuset == nullptr; above = above->parent)
      device.bridges.insert(device.bridges.begin(), static_cast<int>(above->logical_index));
    device.cpus = ids_in(above->cpuset) & all_cpus;
    if (device.cpus.empty()) device.cpus = all_cpus;
    std::ranges::move(with_notes(function, with_children(function, device)), std::back_inserter(devices));
  }
  sort_by_address(devices);
  return devices;
}

void note_in_topology(hwloc_topology_t topology, const planner::Devices& devices) {
  for (hwloc_obj_t function : objects_of(topology, HWLOC_OBJ_PCI_DEVICE)) {
    for (const Device& device : devices) {
      if (device.address != address_of(function)) continue;
      ::hwloc_obj_add_info(function, "NodewardDown", device.is_down ? "1" : "0");
      ::hwloc_obj_add_info(function, "NodewardUUID", device.uuid.c_str());
      ::hwloc_obj_add_info(function, "NodewardIndex", std::to_string(device.index).c_str());
      ::hwloc_obj_add_info(function, "NodewardMinor", std::to_string(device.minor).c_str());
    }
  }
}

}  // namespace nodeward::topology
