#include "collectors/mountstats.hpp"

#include <array>
#include <optional>

#include "agent/base/text.hpp"
#include "collectors/mounts.hpp"

namespace nodeward::collectors {
namespace {

template <std::size_t Count>
std::optional<std::array<std::uint64_t, Count>> first_numbers(std::string_view line) {
  std::array<std::uint64_t, Count> numbers{};
  for (std::uint64_t& number : numbers) {
    const auto parsed = parse_integer<std::uint64_t>(take_word(line));
    if (!parsed) return std::nullopt;
    number = *parsed;
  }
  return numbers;
}

// "SOURCE mounted on POINT with fstype TYPE statvers=1.1". A user may choose the source of another type of
// mount, and put any byte but a blank into it.
std::optional<NfsMountStats> parse_heading(std::string_view line) {
  if (!line.substr(line.rfind(' ') + 1).starts_with("statvers=")) return std::nullopt;
  const std::vector<std::string_view> fields = split(line, ' ');
  if (fields.size() != 8 || (fields[6] != "nfs" && fields[6] != "nfs4")) return std::nullopt;
  return NfsMountStats{.source = fields[0], .point = fields[3]};
}

void add_transport(std::string_view line, NfsTransport& transport) {
  const std::string_view kind = take_word(line);
  NfsTransport found{.connections = 1};
  // UDP lacks the three fields about connections.
  for (int field = 0; field < (kind == "udp" ? 2 : 5); ++field) {
    const auto number = parse_integer<std::uint64_t>(take_word(line));
    if (field == 2) found.connects = number.value_or(0);
  }
  const auto counts = first_numbers<3>(line);
  if (!counts) return;
  const auto [sends, answers, late_answers] = *counts;
  found.sends = sends;
  found.answers = answers + late_answers;
  found.late_answers = late_answers;
  const auto sums = kind == "rdma" ? std::nullopt : first_numbers<8>(line);
  found.has_sums = sums.has_value();
  if (sums) found.sum_of_lost = (*sums)[3] - sends - (*sums)[7];
  transport.add(found);
}

void add_line(std::string_view name, std::string_view values, NfsMountStats& mount) {
  NfsCounters& counters = mount.counters;
  if (name == "opts") {
    mount.version = option_value(trim(values), "vers");
  } else if (name == "age") {
    counters.age_seconds = parse_integer<std::uint64_t>(trim(values)).value_or(0);
  } else if (name == "xprt") {
    add_transport(values, mount.transport);
  } else if (name == "bytes") {
    if (const auto fields = first_numbers<6>(values)) counters.bytes = (*fields)[4] + (*fields)[5];
  } else if (!name.empty() && name.front() >= 'A' && name.front() <= 'Z') {
    const auto fields = first_numbers<8>(values);
    if (!fields) return;
    counters.operations += (*fields)[0];
    counters.transmissions += (*fields)[1];
    counters.total_ms += (*fields)[7];
  }
}

}  // namespace

void NfsTransport::add(const NfsTransport& other) {
  connections += other.connections;
  connects += other.connects;
  sends += other.sends;
  answers += other.answers;
  late_answers += other.late_answers;
  sum_of_lost += other.sum_of_lost;
  has_sums &= other.has_sums;
}

std::vector<NfsMountStats> parse_mountstats(std::string_view text) {
  constexpr std::string_view kDevice = "device ";
  // Most operations are never used, and their lines are most of the file.
  constexpr std::string_view kUnused = " 0 0 0 0 0 0 0 0";
  std::vector<NfsMountStats> mounts;
  bool is_in_nfs = false;
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    if (line.starts_with(kDevice) || line.starts_with("no device ")) {
      const auto mount = parse_heading(line.substr(kDevice.size()));
      is_in_nfs = mount.has_value();
      if (mount) mounts.push_back(*mount);
    } else if (is_in_nfs) {
      const std::string_view name = take_until(line, ':');
      if (!line.starts_with(kUnused)) add_line(trim(name), line, mounts.back());
    }
  }
  return mounts;
}

}  // namespace nodeward::collectors
