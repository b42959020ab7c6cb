#include "collectors/network.hpp"

#include <array>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::collectors {
namespace {

constexpr std::size_t kReceivedBytes = 0;
constexpr std::size_t kSentBytes = 8;

// Bonds, bridges, VLANs and tunnels repeat their members' traffic.
bool is_named_like_a_repeater(std::string_view name) {
  static constexpr auto kPrefixes = std::to_array<std::string_view>(
      {"bond", "team", "br", "virbr", "docker", "veth", "vlan", "tun", "tap"});
  return name == "lo" || contains(name, '.') ||
         std::ranges::any_of(kPrefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

}  // namespace

void Network::collect(const Sample& sample) {
  const std::string text = read_file(sample.root + "/proc/net/dev").value_or("");
  Traffic::Counters physical;
  Traffic::Counters by_name;  // for containers, where no interface shows its hardware
  for (const std::string_view line : split(text, '\n')) {
    // Old kernels print no blank after the colon.
    const std::size_t colon = line.rfind(':');
    if (colon == std::string_view::npos) continue;
    const std::string_view name = trim(line.substr(0, colon));
    const std::vector<std::string_view> fields = words(line.substr(colon + 1));
    const bool is_physical = exists(formatted("{}/sys/class/net/{}/device", sample.root, name));
    if (fields.size() <= kSentBytes || (!is_physical && is_named_like_a_repeater(name))) continue;
    for (const std::size_t field : {kReceivedBytes, kSentBytes}) {
      if (const auto bytes = parse_integer<std::uint64_t>(fields[field])) {
        (is_physical ? physical : by_name)[formatted("{} {}", name, field)] = *bytes;
      }
    }
  }
  present_ = !physical.empty() || !by_name.empty();
  traffic_.update(std::move(physical.empty() ? by_name : physical), 1, sample.elapsed);
}

}  // namespace nodeward::collectors
