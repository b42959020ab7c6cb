// The tracepoints of the block layer and of NFS's client, through perf_event_open(2). All of it ends with our
// descriptors, however we end.
#pragma once

#include <linux/perf_event.h>
#include <poll.h>

#include <array>
#include <memory>
#include <variant>

#include "agent/base/fd.hpp"
#include "collectors/jobs/attribution.hpp"
#include "collectors/jobs/job_table.hpp"

namespace nodeward::jobs {

// Reads a tracepoint's `format` file, whose layout differs between kernels. Pure.
std::optional<std::size_t> field_offset(std::string_view format, std::string_view name);

class Tracer {
 public:
  // Needs root, or the like.
  static Result<std::unique_ptr<Tracer>> open();
  Tracer() = default;
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer();

  // Once a period has had this many events, tracing pauses until the next. That bounds the cost to the jobs,
  // and our memory, however fast the disks are.
  void set_budget(std::size_t events) { budget_ = events; }

  // False if the NFS client was not loaded when tracing began, or is too old.
  [[nodiscard]] bool sees_nfs() const;

  // Call read() when one of them is ready.
  void add_descriptors(std::vector<pollfd>& descriptors) const;
  void read();

  // What has happened since the last call. `births` gets every new process, even while tracing pauses.
  Trace take(std::vector<Birth>& births);
  // Starts the next period, if tracing has paused.
  void resume();

 private:
  struct Layout {
    std::uint16_t id = 0;
    std::variant<BlockEvent::Kind, NfsEvent::Kind> kind;
    std::array<std::size_t, 6> offsets{};  // of the fields that its row in the table names
  };
  struct Cpu {
    std::vector<Fd> events;  // the first owns the ring; the second leads the tracepoints
    perf_event_mmap_page* ring = nullptr;
    TimePoint last_event;
  };

  Result<> read_layouts();
  Result<> open_cpu(int number);
  void read_ring(Cpu& cpu);
  void take_sample(std::string_view record, Cpu& cpu);
  void switch_tracepoints(unsigned long request) const;

  std::vector<Layout> layouts_;
  std::vector<Cpu> cpus_;
  std::size_t ring_bytes_ = 0;
  std::size_t budget_ = SIZE_MAX;
  bool is_paused_ = true;
  Trace trace_;
  std::vector<Birth> births_;
};

}  // namespace nodeward::jobs
