// From the events of NFS's client to the operations that each process has caused. Pure.
#pragma once

#include "collectors/jobs/attribution.hpp"

namespace nodeward::jobs {

class NfsAttribution {
 public:
  // Adds the operations that have ended to `use`. Their `seconds` is the sum of their latencies. `only_busy`
  // is the file system that has worked, if there is just one.
  void add(std::vector<NfsEvent> events, std::optional<DeviceNumber> only_busy,
           const Attribution::KindOf& kind_of, DeviceUse& use);

 private:
  struct Request {
    Owner owner;
    TimePoint since;
    std::uint32_t bytes = 0;
    bool is_write = false;
  };

  void begin(const NfsEvent& event, const NfsEvent* announced, TaskKind task);

  std::map<std::pair<std::uint32_t, std::uint32_t>, Request> open_;  // by client and task
  // The kernel does not say which client serves which file system, so each announced request is a vote.
  std::map<std::uint32_t, std::map<DeviceNumber, int>> votes_;
};

}  // namespace nodeward::jobs
