#include "agent/cores/bind/job_nics.hpp"

#include "agent/base/text.hpp"
#include "agent/cores/planner/near.hpp"

namespace nodeward::bind {
namespace {

using planner::Device;
using planner::Devices;
using planner::Machine;

Devices nics_that_are_up(const Machine& machine) {
  Devices nics = machine.devices_of(Device::Kind::nic);
  std::erase_if(nics, [](const Device& nic) { return nic.is_down; });
  return nics;
}

// One for each card, however many partitions it has.
Devices gpu_cards(const Machine& machine) {
  Devices gpus = machine.devices_of(Device::Kind::gpu);
  gpus.erase(std::ranges::unique(gpus, {}, &Device::address).begin(), gpus.end());
  return gpus;
}

// How surely the cards were put there for the GPUs. One GPU beside one card proves nothing.
enum class Pairing { none, as_many_beside_them, on_their_switches };

Pairing pairing_of(const Devices& gpus, const Devices& nics) {
  if (gpus.size() < 2) return Pairing::none;
  // The first bridge is the processor's own, and the second is the port that leads to a switch.
  if (std::ranges::all_of(gpus, [&](const Device& gpu) { return shared_bridges(gpu, nics) >= 2; }))
    return Pairing::on_their_switches;
  const bool has_as_many = std::ranges::all_of(gpus, [&](const Device& gpu) {
    return std::ranges::count(nics, gpu.cpus, &Device::cpus) >=
           std::ranges::count(gpus, gpu.cpus, &Device::cpus);
  });
  return has_as_many ? Pairing::as_many_beside_them : Pairing::none;
}

}  // namespace

Devices named_nics(const Machine& machine, std::span<const std::string> patterns) {
  Devices nics = nics_that_are_up(machine);
  std::erase_if(nics, [&](const Device& nic) {
    return std::ranges::none_of(patterns, [&](const std::string& pattern) {
      return matches_glob(pattern, nic.name) || matches_glob(pattern, nic.address);
    });
  });
  return nics;
}

Devices usable_nics(const Machine& machine) {
  // One without a name has no driver, and counts only if none has.
  std::map<std::pair<bool, Device::Fabric>, Devices> by_kind;
  for (Device& nic : nics_that_are_up(machine))
    by_kind[{!nic.name.empty(), nic.fabric}].push_back(std::move(nic));
  if (by_kind.empty()) return {};
  const Devices gpus = gpu_cards(machine);
  const auto worth = [&](const auto& kind) {
    const auto [has_driver, fabric] = kind.first;
    return std::tuple{has_driver,
                      fabric == Device::Fabric::ethernet ? Pairing::none : pairing_of(gpus, kind.second),
                      fabric};
  };
  return std::ranges::max_element(by_kind, {}, worth)->second;
}

Devices nics_of(const Machine& machine, const Devices& gpus, Devices nics) {
  const Devices cards = gpu_cards(machine);
  if (gpus.empty() || pairing_of(cards, nics) == Pairing::none) return nics;
  planner::Plan places;
  std::vector<Devices> partners;
  for (const Device& card : cards) {
    places.push_back({.allocated = card.cpus});
    partners.push_back({card});
  }
  const planner::DeviceChoice choice = nearest_devices(machine, places, nics, partners);
  Devices chosen;
  for (const Device& gpu : gpus) {
    const auto card = std::ranges::find(cards, gpu.address, &Device::address) - cards.begin();
    for (const std::size_t at : choice.at(static_cast<std::size_t>(card))) {
      if (!contains(chosen, nics[at])) chosen.push_back(nics[at]);
    }
  }
  return chosen;
}

}  // namespace nodeward::bind
