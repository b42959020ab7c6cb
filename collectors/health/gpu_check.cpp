// GPUs that are missing from the PCI bus.
#include <fcntl.h>
#include <unistd.h>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "collectors/health/check.hpp"
#include "collectors/pci.hpp"

namespace nodeward::health {
namespace {

// A device that has fallen off the bus keeps its entry, and all its registers then read as ones.
bool answers_on_the_bus(const std::string& directory) {
  const Fd registers{::open((directory + "/config").c_str(), O_RDONLY | O_CLOEXEC)};
  std::uint16_t vendor = 0;
  return ::read(registers.get(), &vendor, sizeof vendor) != sizeof vendor || vendor != UINT16_MAX;
}

std::size_t count_gpus(const std::string& root) {
  const std::string bus = root + "/sys/bus/pci/devices/";
  return static_cast<std::size_t>(std::ranges::count_if(list_directory(bus), [&](const std::string& address) {
    return collectors::is_gpu_at(bus + address) && answers_on_the_bus(bus + address);
  }));
}

void check_gpus(const Inspection& node) {
  for (const Rule& rule : node.rules) node.expect_count(rule, count_gpus(node.root));
}

Suggestions suggest_gpus(const Inspection& node) { return suggest_count(count_gpus(node.root)); }

}  // namespace

constexpr Check kGpuCheck{"gpus", Check::Item::none, "count", check_gpus, suggest_gpus};

}  // namespace nodeward::health
