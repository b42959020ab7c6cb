#include "collectors/pressure.hpp"

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::collectors {
namespace {

// The kernel's own averages span fixed windows; the total gives the mean over exactly our interval.
std::optional<std::uint64_t> parse_some_total_us(std::string_view text) {
  for (std::string_view line : split(text, '\n')) {
    if (take_word(line) != "some") continue;
    for (std::string_view field : words(line)) {
      if (take_until(field, '=') == "total") return parse_integer<std::uint64_t>(field);
    }
  }
  return std::nullopt;
}

}  // namespace

void Pressure::collect(const Sample& sample) {
  const auto now_us =
      parse_some_total_us(read_attribute(formatted("{}/proc/pressure/{}", sample.root, resource_)));
  const auto before_us = std::exchange(stalled_us_, now_us);
  reading_ = {now_us.has_value(), std::nullopt};
  if (!now_us) {
    sample.warn(
        formatted("{0}psi: /proc/pressure/{1} gives no total; it needs Linux 4.20, and on RHEL psi=1 at boot",
                  resource_.substr(0, 3), resource_));
  } else if (before_us && *now_us >= *before_us && sample.elapsed) {
    const double stalled_seconds = static_cast<double>(*now_us - *before_us) / 1e6;
    reading_.value = std::min(100.0, 100 * stalled_seconds / to_seconds(*sample.elapsed));
  }
}

}  // namespace nodeward::collectors
