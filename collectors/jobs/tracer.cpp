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

// In the order of BlockEvent::Kind.
constexpr auto kTracepoints = std::to_array<std::string_view>(
    {"block_bio_remap", "block_bio_queue", "block_rq_issue", "block_rq_complete"});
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
  // Each CPU takes five descriptors.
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
  for (const std::string_view name : kTracepoints) {
    const std::string directory = formatted("{}/events/block/{}", tracefs, name);
    const std::string format = NW_TRY(read_file(directory + "/format"));
    const auto offset_of = [&](std::string_view field) -> Result<std::size_t> {
      if (const auto offset = field_offset(format, field)) return *offset;
      return fail("the tracepoint {} has no field {}", name, field);
    };
    Layout layout{.id = parse_integer<std::uint16_t>(read_attribute(directory + "/id")).value_or(0),
                  .kind = static_cast<BlockEvent::Kind>(layouts_.size())};
    layout.device = NW_TRY(offset_of("dev"));
    layout.sector = NW_TRY(offset_of("sector"));
    layout.sectors = NW_TRY(offset_of("nr_sector"));
    layout.flags = NW_TRY(offset_of("rwbs"));
    if (layout.kind == BlockEvent::Kind::remap) {
      layout.old_device = NW_TRY(offset_of("old_dev"));
      layout.old_sector = NW_TRY(offset_of("old_sector"));
    }
    layouts_.push_back(layout);
  }
  return Ok{};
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
  if (trace_.events.size() < budget_) return;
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
  std::string_view flags = fields.substr(std::min(layout->flags, fields.size()));
  flags = take_until(flags, '\0');
  const bool moves_data = !contains(flags, 'D');  // a discard moves none
  trace_.events.push_back({.time = cpu.last_event,
                           .kind = layout->kind,
                           .is_write = contains(flags, 'W'),
                           .is_metadata = contains(flags, 'M'),
                           .pid = std::max(0, number_at<pid_t>(record, 0)),
                           .sectors = moves_data ? number_at<std::uint32_t>(fields, layout->sectors) : 0,
                           .device = device_at(fields, layout->device),
                           .old_device = device_at(fields, layout->old_device),
                           .sector = number_at<std::uint64_t>(fields, layout->sector),
                           .old_sector = number_at<std::uint64_t>(fields, layout->old_sector)});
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
