#include "collectors/traffic.hpp"

namespace nodeward::collectors {

void Traffic::update(Counters counters, double bytes_per_count, std::optional<Duration> elapsed) {
  mb_per_second_.reset();
  for (const auto& [name, count] : counters) {
    const auto before = previous_.find(name);
    if (!elapsed || before == previous_.end() || count < before->second) continue;
    const double mb = static_cast<double>(count - before->second) * bytes_per_count / kBytesPerMb;
    mb_per_second_ = mb_per_second_.value_or(0) + mb / to_seconds(*elapsed);
  }
  previous_ = std::move(counters);
}

}  // namespace nodeward::collectors
