// /proc/self/mountstats: the counters of each NFS mount. Pure.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace nodeward::collectors {

// Sums wrap round, so only their differences mean something.
struct NfsCounters {
  std::uint64_t age_seconds = 0;
  std::uint64_t bytes = 0;  // read from the server and written to it
  // These count an operation only when it has ended.
  std::uint64_t operations = 0;
  std::uint64_t transmissions = 0;
  std::uint64_t total_ms = 0;
};

// Of all the connections of a mount. Other mounts of that server share them.
struct NfsTransport {
  std::uint64_t connections = 0;
  std::uint64_t connects = 0;  // newer kernels count the first one twice
  std::uint64_t sends = 0;
  std::uint64_t answers = 0;  // with those that came too late
  std::uint64_t late_answers = 0;
  // At each send, the kernel adds up the earlier sends that have had no answer in time, and the requests that
  // still wait for one. This is the difference of the two sums.
  std::uint64_t sum_of_lost = 0;
  bool has_sums = true;

  void add(const NfsTransport& other);
};

// The texts point into the file's, and are escaped as in the mount table.
struct NfsMountStats {
  std::string_view source;
  std::string_view point;
  std::string_view version;
  NfsCounters counters;
  NfsTransport transport;
};

// Lines that it does not know are skipped. So is a mount that has no counters.
std::vector<NfsMountStats> parse_mountstats(std::string_view text);

}  // namespace nodeward::collectors
