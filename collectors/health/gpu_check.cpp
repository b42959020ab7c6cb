// GPUs that are missing from the PCI bus, have no driver, or have a narrow link.
#include <fcntl.h>
#include <unistd.h>

#include "agent/base/files.hpp"
#include "collectors/health/check.hpp"
#include "collectors/health/pcie_link.hpp"
#include "collectors/pci.hpp"

namespace nodeward::health {
namespace {

constexpr const char* kBus = "/sys/bus/pci/devices/";

struct Gpu {
  std::string address;
  bool has_driver = false;
};

std::vector<Gpu> find_gpus(Inspection& node) {
  return node.until_devices_change("gpus", [&] {
    std::vector<Gpu> gpus;
    for (const std::string& address : node.list(kBus)) {
      const std::string directory = kBus + address;
      if (!collectors::is_gpu_at(directory, [&](const std::string& path) { return node.read_once(path); }))
        continue;
      // nouveau takes the card when NVIDIA's driver is missing, but no job can compute with it.
      const std::string driver = read_link(node.root() + directory + "/driver").value_or("");
      gpus.push_back(
          {address, exists(node.root() + directory + "/driver") && base_name(driver) != "nouveau"});
    }
    return gpus;
  });
}

// A device that has fallen off the bus keeps its entry, and all its registers then read as ones.
bool answers_on_the_bus(const std::string& directory) {
  const Fd registers{::open((directory + "/config").c_str(), O_RDONLY | O_CLOEXEC)};
  std::uint16_t vendor = 0;
  return ::read(registers.get(), &vendor, sizeof vendor) != sizeof vendor || vendor != UINT16_MAX;
}

// Empty for a GPU that counts.
std::string why_unusable(Inspection& node, const Gpu& gpu, std::optional<double> least_lanes) {
  if (!answers_on_the_bus(node.root() + kBus + gpu.address)) return "does not answer";
  if (!gpu.has_driver) return "has no driver";
  if (!least_lanes) return "";
  const auto lanes = link_lanes(node, kBus + gpu.address);
  if (!lanes) node.unknown("", formatted("the kernel does not tell the PCIe width of {}", gpu.address));
  return lanes && lanes < least_lanes ? formatted("is at x{:g}", *lanes) : "";
}

void check_gpus(Inspection& node, const Rules& rules) {
  for (const Rule& rule : rules) {
    const std::vector<Gpu> gpus = find_gpus(node);
    std::vector<std::string> causes;
    for (const Gpu& gpu : gpus) {
      if (const std::string why = why_unusable(node, gpu, rule.lanes); !why.empty())
        causes.push_back(formatted("{} {}", gpu.address, why));
    }
    const std::size_t usable = gpus.size() - causes.size();
    const double least = rule.count.value_or(static_cast<double>(std::max<std::size_t>(gpus.size(), 1)));
    if (static_cast<double>(usable) >= least) continue;
    node.missing("",
                 formatted("at least {:g}", least) + (rule.lanes ? formatted(" at x{:g}", *rule.lanes) : ""),
                 std::to_string(usable) + (causes.empty() ? "" : formatted(" ({})", join(causes, ", "))));
  }
}

Suggestions suggest_gpus(Inspection& node) {
  std::vector<double> widths;
  for (const Gpu& gpu : find_gpus(node)) {
    if (why_unusable(node, gpu, std::nullopt).empty())
      widths.push_back(link_lanes(node, kBus + gpu.address).value_or(0));
  }
  if (widths.empty()) return {};
  const double narrowest = std::ranges::min(widths);
  return {{"", std::to_string(widths.size()) + (narrowest > 0 ? formatted(" x{:g}", narrowest) : "")}};
}

}  // namespace

constexpr Check kGpuCheck{.name = "gpus",
                          .item = Check::Item::none,
                          .expectations = "count lanes",
                          .run = check_gpus,
                          .suggest = suggest_gpus};

}  // namespace nodeward::health
