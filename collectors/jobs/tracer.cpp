#include "collectors/jobs/tracer.hpp"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <bit>

#include "agent/base/files.hpp"
#include "agent/base/id_set.hpp"
#include "agent/base/text.hpp"

namespace nodeward::jobs {
namespace {

struct Tracepoint {
  std::string_view name;
  std::variant<BlockEvent::Kind, NfsEvent::Kind> kind;
  std::string_view fields;  // in the order in which take_sample() reads them
};

// Only those of the block layer must exist.
constexpr auto kTracepoints = std::to_array<Tracepoint>({
    {"block/block_bio_remap", BlockEvent::Kind::remap, "dev sector nr_sector rwbs old_dev old_sector"},
    {"block/block_bio_queue", BlockEvent::Kind::queue, "dev sector nr_sector rwbs"},
    {"block/block_rq_issue", BlockEvent::Kind::issue, "dev sector nr_sector rwbs"},
    {"block/block_rq_complete", BlockEvent::Kind::complete, "dev sector nr_sector rwbs"},
    {"ext4/ext4_sync_file_enter", BlockEvent::Kind::sync, "dev"},
    {"xfs/xfs_file_fsync", BlockEvent::Kind::sync, "dev"},
    {"sunrpc/rpc_task_begin", NfsEvent::Kind::begin, "client_id task_id"},
    {"sunrpc/rpc_stats_latency", NfsEvent::Kind::end, "client_id task_id"},
    {"nfs/nfs_initiate_read", NfsEvent::Kind::read, "dev count"},
    {"nfs/nfs_initiate_write", NfsEvent::Kind::write, "dev count"},
    {"nfs/nfs_revalidate_inode_enter", NfsEvent::Kind::metadata, "dev"},
    {"nfs/nfs_lookup_enter", NfsEvent::Kind::metadata, "dev"},
    {"nfs/nfs_atomic_open_enter", NfsEvent::Kind::metadata, "dev"},
    {"nfs/nfs_create_enter", NfsEvent::Kind::metadata, "dev"},
});
// A field that a tracepoint lacks reads as 0.
constexpr std::size_t kNoField = 1 << 16;
constexpr std::size_t kAllRingsBytes = 16 * kMiB;
constexpr std::size_t kLeastRingBytes = kMiB / 8;
constexpr std::size_t kLargestRingBytes = 2 * kMiB;
constexpr std::size_t kLargestRecordBytes = 1024;
constexpr std::size_t kMaxBirths = 1'000'000;

template <typename T>
T number_at(std::string_view bytes, std::size_t offset) {
  T value{};
  if (offset + sizeof value <= bytes.size()) std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

DeviceNumber device_at(std::string_view bytes, std::size_t offset) {
  constexpr unsigned kMinorBits = 20;
  const auto number = number_at<std::uint32_t>(bytes, offset);
  return {number >> kMinorBits, number & ((1U << kMinorBits) - 1)};
}

// If the machine has not mounted tracefs, we mount it where only this process sees it.
Result<std::string> find_tracefs() {
  for (const char* path : {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"}) {
    if (exists(formatted("{}/events", path))) return std::string{path};
  }
  if (::unshare(CLONE_NEWNS) != 0 || ::mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0 ||
      ::mount("tracefs", "/sys/kernel/tracing", "tracefs", 0, nullptr) != 0)
    return fail_errno("cannot use tracefs");
  return std::string{"/sys/kernel/tracing"};
}

Result<Fd> open_event(perf_event_attr attributes, int cpu, int leader) {
  attributes.size = sizeof attributes;
  attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  Fd event{
      static_cast<int>(::syscall(SYS_perf_event_open, &attributes, -1, cpu, leader, PERF_FLAG_FD_CLOEXEC))};
  if (!event) return fail_errno("perf_event_open");
  return event;
}

std::size_t page_bytes() { return static_cast<std::size_t>(::getpagesize()); }

}  // namespace

std::optional<std::size_t> field_offset(std::string_view format, std::string_view name) {
  // "\tfield:char rwbs[8];\toffset:32;\tsize:8;\tsigned:0;"
  for (std::string_view line : split(format, '\n')) {
    std::string_view declaration = take_until(line, ';');
    declaration = take_until(declaration, '[');
    if (!declaration.ends_with(formatted(" {}", name)) || trim(take_until(line, ':')) != "offset") continue;
    return parse_integer<std::size_t>(take_until(line, ';'));
  }
  return std::nullopt;
}

Result<std::unique_ptr<Tracer>> Tracer::open() {
  auto tracer = std::make_unique<Tracer>();
  NW_TRY(tracer->read_layouts());
  // Each CPU takes a descriptor for each tracepoint.
  if (rlimit limit{}; ::getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &limit);
  }
  const std::vector<int> cpus = NW_TRY(IdSet::parse(read_attribute("/sys/devices/system/cpu/online"))).ids();
  if (cpus.empty()) return fail("/sys lists no CPU");
  tracer->ring_bytes_ =
      std::clamp(std::bit_floor(kAllRingsBytes / cpus.size()), kLeastRingBytes, kLargestRingBytes);
  for (const int cpu : cpus) NW_TRY(tracer->open_cpu(cpu));
  return tracer;
}

Tracer::~Tracer() {
  for (const Cpu& cpu : cpus_) {
    if (cpu.ring != nullptr) ::munmap(cpu.ring, page_bytes() + ring_bytes_);
  }
}

Result<> Tracer::read_layouts() {
  const std::string tracefs = NW_TRY(find_tracefs());
  for (const Tracepoint& point : kTracepoints) {
    const std::string directory = formatted("{}/events/{}", tracefs, point.name);
    const auto layout = [&]() -> Result<Layout> {
      const std::string format = NW_TRY(read_file(directory + "/format"));
      Layout found{parse_integer<std::uint16_t>(read_attribute(directory + "/id")).value_or(0), point.kind};
      std::string_view fields = point.fields;
      for (std::size_t& offset : found.offsets) {
        const std::string_view field = take_word(fields);
        offset = field.empty() ? kNoField : field_offset(format, field).value_or(0);
        if (offset == 0) return fail("the tracepoint {} has no field {}", point.name, field);
      }
      return found;
    }();
    if (layout) layouts_.push_back(*layout);
    if (!layout && point.name.starts_with("block/")) return layout.error();
  }
  return Ok{};
}

bool Tracer::sees_nfs() const {
  return std::ranges::count(layouts_, decltype(Layout::kind){NfsEvent::Kind::end}, &Layout::kind) > 0;
}

Result<> Tracer::open_cpu(int number) {
  Cpu& cpu = cpus_.emplace_back();
  perf_event_attr forks{.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};
  forks.task = 1;
  forks.watermark = 1;
  forks.wakeup_watermark = static_cast<std::uint32_t>(ring_bytes_ / 8);
  const int owner = cpu.events.emplace_back(NW_TRY(open_event(forks, number, -1))).get();
  void* const ring =
      ::mmap(nullptr, page_bytes() + ring_bytes_, PROT_READ | PROT_WRITE, MAP_SHARED, owner, 0);
  if (ring == MAP_FAILED) return fail_errno("cannot map a ring for perf events");
  cpu.ring = static_cast<perf_event_mmap_page*>(ring);
  for (const Layout& layout : layouts_) {
    perf_event_attr samples{.type = PERF_TYPE_TRACEPOINT, .config = layout.id};
    samples.sample_period = 1;
    samples.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW;
    const bool leads = cpu.events.size() == 1;
    if (leads) samples.disabled = 1;
    Fd event = NW_TRY(open_event(samples, number, leads ? -1 : cpu.events[1].get()));
    if (::ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, owner) != 0)
      return fail_errno("cannot share a ring for perf events");
    cpu.events.push_back(std::move(event));
  }
  return Ok{};
}

void Tracer::switch_tracepoints(unsigned long request) const {
  for (const Cpu& cpu : cpus_) ::ioctl(cpu.events[1].get(), request, 0);
}

void Tracer::add_descriptors(std::vector<pollfd>& descriptors) const {
  for (const Cpu& cpu : cpus_) descriptors.push_back({cpu.events.front().get(), POLLIN, 0});
}

void Tracer::read() {
  const TimePoint now = Clock::now();
  for (Cpu& cpu : cpus_) read_ring(cpu);
  if (is_paused_) return;
  trace_.period.to = now;
  if (trace_.events.size() + trace_.nfs_events.size() < budget_) return;
  is_paused_ = true;
  switch_tracepoints(PERF_EVENT_IOC_DISABLE);
}

void Tracer::read_ring(Cpu& cpu) {
  const std::string_view ring{reinterpret_cast<const char*>(cpu.ring) + page_bytes(), ring_bytes_};
  const auto head_now = [&] { return std::atomic_ref{cpu.ring->data_head}.load(std::memory_order_acquire); };
  const std::uint64_t head = head_now();
  const std::uint64_t tail = cpu.ring->data_tail;
  std::string wrapped;
  for (std::uint64_t at = tail; at < head;) {
    const std::size_t offset = at % ring_bytes_;
    const auto header = number_at<perf_event_header>(ring, offset);
    std::string_view record = ring.substr(offset, header.size);
    if (record.size() < header.size)
      record = wrapped.assign(record).append(ring.substr(0, header.size - record.size()));
    record.remove_prefix(sizeof header);
    if (header.type == PERF_RECORD_SAMPLE) take_sample(record, cpu);
    const Birth birth{number_at<pid_t>(record, 0), number_at<pid_t>(record, sizeof(pid_t))};
    if (header.type == PERF_RECORD_FORK && birth.pid != birth.parent && births_.size() < kMaxBirths)
      births_.push_back(birth);
    at += header.size;
  }
  // The kernel reports a loss only with the next record that fits, which may be much later.
  const bool was_full = head_now() - tail > ring_bytes_ - kLargestRecordBytes;
  std::atomic_ref{cpu.ring->data_tail}.store(head, std::memory_order_release);
  if (was_full) trace_.losses.push_back({cpu.last_event, Clock::now()});
}

// Two pids, the time, the size of the tracepoint's record, and that record.
void Tracer::take_sample(std::string_view record, Cpu& cpu) {
  constexpr std::size_t kTimeOffset = 8;
  constexpr std::size_t kFieldsOffset = 20;
  cpu.last_event = TimePoint{std::chrono::nanoseconds{number_at<std::int64_t>(record, kTimeOffset)}};
  const std::string_view fields = record.substr(kFieldsOffset);
  const auto layout = std::ranges::find(layouts_, number_at<std::uint16_t>(fields, 0), &Layout::id);
  if (layout == layouts_.end() || is_paused_) return;
  const auto& at = layout->offsets;
  const pid_t pid = std::max(0, number_at<pid_t>(record, 0));
  if (const auto* const kind = std::get_if<NfsEvent::Kind>(&layout->kind)) {
    const auto second = number_at<std::uint32_t>(fields, at[1]);
    return trace_.nfs_events.push_back({.time = cpu.last_event,
                                        .kind = *kind,
                                        .pid = pid,
                                        .thread = number_at<pid_t>(record, sizeof(pid_t)),
                                        .device = device_at(fields, at[0]),
                                        .client = number_at<std::uint32_t>(fields, at[0]),
                                        .task = second,
                                        .bytes = second});
  }
  std::string_view flags = fields.substr(std::min(at[3], fields.size()));
  flags = take_until(flags, '\0');
  const bool moves_data = !contains(flags, 'D');  // a discard moves none
  trace_.events.push_back({.time = cpu.last_event,
                           .kind = std::get<BlockEvent::Kind>(layout->kind),
                           .is_write = contains(flags, 'W'),
                           .is_metadata = contains(flags, 'M'),
                           .wants_flush = contains(flags, 'F'),
                           .pid = pid,
                           .sectors = moves_data ? number_at<std::uint32_t>(fields, at[2]) : 0,
                           .device = device_at(fields, at[0]),
                           .old_device = device_at(fields, at[4]),
                           .sector = number_at<std::uint64_t>(fields, at[1]),
                           .old_sector = number_at<std::uint64_t>(fields, at[5])});
}

Trace Tracer::take(std::vector<Birth>& births) {
  read();
  births = std::exchange(births_, {});
  Trace taken = std::exchange(trace_, {.period = {trace_.period.to, trace_.period.to}});
  // The rings were read one after another, so only the events up to the start of that are whole.
  const auto later = std::ranges::partition(
      taken.events, [&](const BlockEvent& event) { return event.time <= taken.period.to; });
  if (!is_paused_) trace_.events.assign(later.begin(), later.end());
  taken.events.erase(later.begin(), later.end());
  return taken;
}

void Tracer::resume() {
  if (!is_paused_) return;
  read();
  switch_tracepoints(PERF_EVENT_IOC_ENABLE);
  is_paused_ = false;
  const TimePoint now = Clock::now();
  trace_ = {.period = {now, now}};
}

}  // namespace nodeward::jobs
