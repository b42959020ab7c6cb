#include "agent/cores/bind/drivers.hpp"

#include <unistd.h>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "collectors/infiniband.hpp"
#include "collectors/pci.hpp"

namespace nodeward::bind {
namespace {

using planner::Device;

// From lines that begin with a key.
std::string_view value_after(std::string_view text, std::string_view key) {
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with(key)) return trim(line.substr(key.size()));
  }
  return {};
}

void ask_nvidia(Device& gpu, const std::string& root) {
  const std::string text =
      read_file(formatted("{}/proc/driver/nvidia/gpus/{}/information", root, gpu.address)).value_or("");
  if (text.empty()) return;
  // The driver has a UUID only once the GPU has been used. Until then the line is missing, or has question
  // marks.
  if (const std::string_view uuid = value_after(text, "GPU UUID:"); !contains(uuid, '?')) gpu.uuid = uuid;
  gpu.minor = parse_integer<int>(value_after(text, "Device Minor:")).value_or(-1);
  gpu.is_down = value_after(text, "GPU Excluded:") == "Yes";
}

bool is_amd_gpu(const Device& device) {
  return device.kind == Device::Kind::gpu && device.vendor == collectors::kAmd;
}

// AMD's runtime counts the GPUs in the order of these nodes. A card that is split into partitions has a node
// for each, and each is a GPU to the runtime. The split can change at any time, so it is never taken from the
// cache.
void ask_amd(const planner::Machine& machine, planner::Devices& devices, const std::string& root) {
  planner::Devices told;
  for (int node = 0;; ++node) {
    const std::string directory = formatted("{}/sys/devices/virtual/kfd/kfd/topology/nodes/{}", root, node);
    if (!exists(directory)) break;
    // The node of a GPU that a device cgroup forbids cannot be read.
    const std::string text = read_attribute(directory + "/properties");
    const auto number = [&](std::string_view key) {
      return parse_integer<std::uint64_t>(value_after(text, key)).value_or(0);
    };
    if (number("simd_count ") == 0) continue;
    const std::uint64_t location = number("location_id ");
    const std::string slot =
        formatted("{:04x}:{:02x}:{:02x}.", number("domain "), location >> 8U, (location >> 3U) & 31U);
    const std::string address = formatted("{}{:x}", slot, location & 7U);
    auto card = std::ranges::find(devices, address, &Device::address);
    // The driver puts a partition's number where the PCI function belongs.
    if (card == devices.end() || !is_amd_gpu(*card))
      card = std::ranges::find_if(
          devices, [&](const Device& each) { return is_amd_gpu(each) && each.address.starts_with(slot); });
    Device& gpu = told.emplace_back(
        card != devices.end()
            ? *card
            : Device{.address = address, .vendor = collectors::kAmd, .cpus = machine.cpu_ids()});
    gpu.index = static_cast<int>(told.size()) - 1;
    gpu.minor = static_cast<int>(number("drm_render_minor "));
    gpu.uuid = number("unique_id ") != 0 ? formatted("GPU-{:016x}", number("unique_id ")) : "";
  }
  if (told.empty()) return;
  for (Device& device : devices) {
    if (std::ranges::find(told, device.address, &Device::address) != told.end()) continue;
    if (is_amd_gpu(device)) device.index = device.minor = -1;
    told.push_back(std::move(device));
  }
  devices = std::move(told);
  sort_by_address(devices);
}

void ask_about_port(Device& nic, const std::string& root) {
  const std::string own = formatted("{}/sys/bus/pci/devices/{}", root, nic.address);
  if (const std::vector<std::string> names = list_directory(own + "/infiniband"); !names.empty()) {
    nic.name = names.front();
    nic.fabric = std::max(nic.fabric, Device::Fabric::fast_ethernet);
    const std::string ports = formatted("{}/infiniband/{}/ports", own, nic.name);
    nic.is_down = std::ranges::none_of(list_directory(ports), [&](const std::string& port) {
      return collectors::port_state_in(read_attribute(formatted("{}/{}/state", ports, port))) == "ACTIVE";
    });
    return;
  }
  if (const std::vector<std::string> names = list_directory(own + "/net"); !names.empty())
    nic.name = names.front();
  const std::string state = read_attribute(formatted("{}/sys/class/net/{}/operstate", root, nic.name));
  if (!state.empty()) nic.is_down = state.ends_with("down");
}

}  // namespace

void ask_drivers(planner::Machine& machine, DeviceKinds kinds, const std::string& root) {
  if (!machine.devices) return;
  for (Device& device : *machine.devices) {
    if (device.kind == Device::Kind::nic && kinds.nics) ask_about_port(device, root);
    if (device.kind != Device::Kind::gpu || !kinds.gpus) continue;
    if (device.vendor == collectors::kNvidia && (device.uuid.empty() || device.minor < 0))
      ask_nvidia(device, root);
  }
  if (kinds.gpus && std::ranges::any_of(*machine.devices, is_amd_gpu))
    ask_amd(machine, *machine.devices, root);
}

std::string device_file_of(const Device& gpu) {
  if (gpu.minor < 0) return "";
  return formatted("/dev/{}{}", gpu.vendor == collectors::kNvidia ? "nvidia" : "dri/renderD", gpu.minor);
}

std::vector<Access> access_to(const planner::Devices& gpus) {
  std::vector<int> errors;
  for (const Device& gpu : gpus)
    errors.push_back(::access(device_file_of(gpu).c_str(), R_OK | W_OK) == 0 ? 0 : errno);
  std::vector<Access> all;
  for (std::size_t at = 0; at < gpus.size(); ++at) {
    // A container has files only for its own GPUs. Where none has a file, the first program will make them.
    const bool is_known = gpus[at].minor >= 0 && (errors[at] != ENOENT || contains(errors, 0));
    all.push_back(!is_known ? Access::unknown : errors[at] == 0 ? Access::allowed : Access::forbidden);
  }
  return all;
}

}  // namespace nodeward::bind
