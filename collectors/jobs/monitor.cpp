#include "collectors/jobs/monitor.hpp"

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "collectors/jobs/nfs_shares.hpp"
#include "collectors/meminfo.hpp"

namespace nodeward::jobs {
namespace {

using collectors::Device;

// About 6,000 requests a second. Each event costs the kernel and us about a microsecond.
constexpr double kEventsPerSecond = 20'000;
constexpr double kLeastShareToMention = 0.9;

std::map<DeviceNumber, DeviceNumber> counted_devices(const std::vector<Device>& devices) {
  std::map<DeviceNumber, DeviceNumber> disks;
  for (const Device& disk : devices) {
    if (disk.counted) disks[disk.number] = disk.number;
  }
  return disks;
}

// Some kernels list a hidden NVMe path as device 0:0, so its number is learnt from the events.
void add_nvme_paths(const std::vector<Device>& devices, const Trace& trace,
                    std::map<DeviceNumber, DeviceNumber>& disks) {
  for (const Device& head : devices) {
    if (!head.counted || head.paths.empty()) continue;
    for (const BlockEvent& event : trace.events) {
      if (event.kind == BlockEvent::Kind::remap && event.old_device == head.number)
        disks[event.device] = head.number;
    }
  }
}

void put_largest_first(std::vector<JobShare>& jobs) {
  std::ranges::stable_sort(jobs, std::greater{}, &JobShare::busy_percent);
}

std::optional<DeviceNumber> only_busy_one(const collectors::NfsLoad& nfs) {
  const auto is_busy = [](const collectors::NfsFileSystem& each) {
    return each.figures && each.figures->operations_per_second > 0;
  };
  if (std::ranges::count_if(nfs.file_systems(), is_busy) != 1) return std::nullopt;
  return std::ranges::find_if(nfs.file_systems(), is_busy)->number;
}

double dirty_bytes_of_node(const std::string& root) {
  const std::string text = read_file(root + "/proc/meminfo").value_or("");
  return collectors::kBytesPerMb * (collectors::meminfo_mb(text, "Dirty").value_or(0) +
                                    collectors::meminfo_mb(text, "Writeback").value_or(0));
}

}  // namespace

Monitor::Monitor(JobTable& table, collectors::CollectorSet& collectors,
                 Result<std::unique_ptr<Tracer>> tracer, Duration interval)
    : table_(table),
      collectors_(collectors),
      disks_(collectors.use<collectors::DiskLoad>()),
      nfs_(collectors.use<collectors::NfsLoad>()),
      tracer_(std::move(tracer)),
      last_refresh_(Clock::now()) {
  read_cgroups();
  if (!tracer_) return;
  (*tracer_)->set_budget(static_cast<std::size_t>(kEventsPerSecond * std::min(to_seconds(interval), 10.0)));
  (*tracer_)->resume();
  note_first_dirty_pages();
}

// Of the pages that are dirty already, a job can own no more than it has ever written.
void Monitor::note_first_dirty_pages() {
  const double dirty_bytes = dirty_bytes_of_node(table_.root());
  for (const auto& [pid, process] : table_.processes()) {
    if (process.job.id.empty() || process.recent.written_bytes <= 0) continue;
    users_[process.job.id] = process.user;
    dirty_pages_.add(party_of(pid), std::min(process.recent.written_bytes, dirty_bytes),
                     disks_used_by(process));
  }
}

bool Monitor::wait(TimePoint until, int other) {
  std::vector<pollfd> descriptors{{other, POLLIN, 0}};
  if (tracer_) (*tracer_)->add_descriptors(descriptors);
  const timespec timeout = to_timespec(std::max(Duration{}, until - Clock::now()));
  ::ppoll(descriptors.data(), descriptors.size(), &timeout, nullptr);
  if (tracer_) (*tracer_)->read();
  return descriptors.front().revents != 0;
}

Shares Monitor::refresh() {
  std::vector<Birth> births;
  Trace trace = tracer_ ? (*tracer_)->take(births) : Trace{};
  const TimePoint now = Clock::now();
  elapsed_ = now - std::exchange(last_refresh_, now);
  table_.refresh(births);
  read_cgroups();
  disks_of_mounts_.clear();
  disks_of_processes_.clear();
  // Without a trace, nothing is charged to a job that has ended.
  if (!tracer_) users_.clear();
  for (const auto& [id, job] : table_.jobs()) users_[id] = job.owner;

  const bool has_losses = !trace.losses.empty();
  std::map<DeviceNumber, DeviceNumber> counted = counted_devices(disks_.devices());
  add_nvme_paths(disks_.devices(), trace, counted);
  const auto kind_of = [&](pid_t pid) {
    const Process* const task = table_.find(pid);
    if (pid != 0 && (task == nullptr || !task->stat.is_kernel_thread)) return TaskKind::process;
    return task != nullptr && task->stat.name.starts_with("jbd2/") ? TaskKind::journal
                                                                   : TaskKind::kernel_thread;
  };
  std::vector<NfsEvent> nfs_events = std::exchange(trace.nfs_events, {});
  DeviceUse use = attribution_.add(std::move(trace), counted, kind_of);
  nfs_attribution_.add(std::move(nfs_events), only_busy_one(nfs_), kind_of, use);
  std::map<DeviceNumber, Uses> uses = tracer_ ? settle_trace(use) : std::map<DeviceNumber, Uses>{};

  std::vector<DiskShares> all;
  for (const Device& disk : disks_.devices()) {
    if (!disk.counted) continue;
    const bool is_idle = disk.figures.value_or(collectors::DiskFigures{}).requests_per_second == 0;
    const bool is_traced = tracer_ && (is_idle || !uses[disk.number].empty());
    all.push_back(is_traced ? traced_shares(disk, uses[disk.number], use.traced) : estimated_shares(disk));
    if (has_losses) all.back().notes.emplace_back("Events were lost, and the time around them is left out.");
  }
  if (tracer_) (*tracer_)->resume();
  Shares shares{std::move(all), divide_nfs(nfs_, table_, uses, why_untraced())};
  for (NfsShares& each : shares.nfs) {
    for (NfsJobShare& job : each.jobs) job.user = users_[job.job];
  }
  return shares;
}

std::string Monitor::why_untraced() const {
  if (!tracer_) return "tracing is not possible: " + tracer_.error().message;
  return (*tracer_)->sees_nfs() ? "" : "the kernel had no tracepoints for NFS when this began";
}

Party Monitor::party_of(pid_t pid) const {
  const Process* const process = table_.find(pid);
  if (process == nullptr) return {.pid = pid};
  return process->job.id.empty() ? Party{.pid = process->stat.pid} : Party{process->job.id};
}

const Disks& Monitor::disks_used_by(const Process& process) {
  const auto [known, is_new] = disks_of_processes_.try_emplace(process.stat.pid);
  for (const std::string& path :
       is_new ? collectors::paths_in_use(process.stat.pid, table_.root()) : std::vector<std::string>{}) {
    const collectors::Mount* const holder = table_.mounts().holding(path);
    const Disks& below = disks_below(path.starts_with("/dev/") || holder == nullptr
                                         ? collectors::Mount{.point = path, .source = path}
                                         : *holder);
    known->second.insert(below.begin(), below.end());
  }
  return known->second;
}

// An NFS file system stands for itself.
const Disks& Monitor::disks_below(const collectors::Mount& mount) {
  const auto [below, is_first] = disks_of_mounts_.try_emplace(mount.point);
  if (mount.is_nfs()) below->second = {mount.number};
  if (!is_first || mount.is_nfs()) return below->second;
  const collectors::Sample sample{table_.root(), std::nullopt, collectors_.settings(), collectors_.warn()};
  for (const std::size_t disk : disks_holding(disks_.devices(), mount, sample))
    below->second.insert(disks_.devices()[disk].number);
  return below->second;
}

Disks Monitor::disks_behind(DeviceNumber file_system, const Process& process) {
  if (file_system == DeviceNumber{}) return disks_used_by(process);
  const auto mount = std::ranges::find(table_.mounts().all(), file_system, &collectors::Mount::number);
  return disks_below(
      mount != table_.mounts().all().end()
          ? *mount
          : collectors::Mount{.number = file_system,
                              .point = formatted("{}:{}", file_system.major, file_system.minor)});
}

// From processes to parties, with the writeback divided among the writers.
std::map<DeviceNumber, Monitor::Uses> Monitor::settle_trace(const DeviceUse& use) {
  const double whole = use.traced > Duration{} ? to_seconds(elapsed_) / to_seconds(use.traced) : 0;
  std::map<DeviceNumber, Uses> uses;
  std::map<DeviceNumber, std::map<pid_t, Use>> writeback;
  std::map<DeviceNumber, double> written_back;
  std::map<Party, double> written_itself;
  for (const auto& [disk, owners] : use.by_disk) {
    for (const auto& [owner, its] : owners) {
      // A request that was queued before tracing began says nothing of who is using the disk.
      if (owner.pid == Owner::kUnknown) continue;
      (owner.is_writeback ? writeback[disk][owner.pid] : uses[disk][party_of(owner.pid)]).add(its);
      (owner.is_writeback ? written_back[disk] : written_itself[party_of(owner.pid)]) +=
          whole * its.written_bytes;
    }
  }
  for (const auto& [pid, process] : table_.processes()) {
    if (process.recent.written_bytes != 0)
      dirty_pages_.add(party_of(pid), process.recent.written_bytes, disks_used_by(process));
  }
  for (const auto& [party, bytes] : written_itself) dirty_pages_.add(party, -bytes, {});
  for (const auto& [disk, shares] : dirty_pages_.settle(written_back, elapsed_)) {
    for (const auto& [flusher, its] : writeback[disk]) {
      double rest = 1;
      for (const auto& [writer, share] : shares) {
        uses[disk][writer].add(its, share);
        rest -= share;
      }
      uses[disk][{.pid = flusher}].add(its, std::max(0.0, rest));
    }
  }
  return uses;
}

DiskShares Monitor::traced_shares(const Device& disk, const Uses& uses, Duration traced) const {
  DiskShares shares{disk.name, disk.figures, DiskShares::Method::trace};
  Use all;
  for (const auto& [party, use] : uses) all.add(use);
  const double busy = disk.figures.value_or(collectors::DiskFigures{}).busy_percent;
  const auto points = [&](double seconds) {
    return disk.figures ? std::optional{all.seconds > 0 ? busy * seconds / all.seconds : 0} : std::nullopt;
  };
  double jobs_seconds = 0;
  double largest_seconds = 0;
  for (const auto& [party, use] : uses) {
    if (party.job.empty()) {
      if (use.seconds > largest_seconds) name_other_process(party, shares);
      largest_seconds = std::max(largest_seconds, use.seconds);
      continue;
    }
    jobs_seconds += use.seconds;
    shares.jobs.push_back({party.job, users_.contains(party.job) ? users_.at(party.job) : 0,
                           points(use.seconds), use.requests / to_seconds(traced),
                           use.bytes / collectors::kBytesPerMb / to_seconds(traced)});
  }
  if (disk.figures) shares.other_busy_percent = std::max(0.0, busy - points(jobs_seconds).value_or(0));
  put_largest_first(shares.jobs);
  if (const double share = to_seconds(traced) / to_seconds(elapsed_);
      share < kLeastShareToMention && busy > 0)
    shares.notes.push_back(formatted("The shares were measured over {:.0f}% of the time, from {}.",
                                     100 * share,
                                     counted(static_cast<std::size_t>(all.requests), "request")));
  if (uses.empty() && busy > 1)
    shares.notes.emplace_back("No request has ended, so it is unknown whose they are.");
  return shares;
}

void Monitor::name_other_process(const Party& party, DiskShares& shares) const {
  const Process* const process = table_.find(party.pid);
  shares.other_process =
      party.pid == 0
          ? "the kernel"
          : formatted("{} (pid {})", process != nullptr ? process->stat.name : "an ended process", party.pid);
}

void Monitor::read_cgroups() {
  std::map<std::string, CgroupCounts> read;
  jobs_with_counts_.clear();
  for (const auto& [id, job] : table_.jobs()) {
    for (const std::string& cgroup : job.cgroups) {
      CgroupCounts& counts = read[cgroup] = {cgroups_[cgroup].now};
      if (const auto text = read_file(formatted("{}/sys/fs/cgroup{}/io.stat", table_.root(), cgroup)))
        counts.now = parse_io_stat(*text);
      if (counts.before && counts.now) jobs_with_counts_.insert(id);
    }
  }
  cgroups_ = std::move(read);
}

bool Monitor::has_cgroup_counts(const std::string& job) const { return jobs_with_counts_.contains(job); }

std::map<Party, Counts> Monitor::counts_of_cgroups(const Device& disk) const {
  std::map<Party, Counts> parts;
  for (const auto& [id, job] : table_.jobs()) {
    for (const std::string& cgroup : job.cgroups) {
      const CgroupCounts& counts = cgroups_.at(cgroup);
      if (!counts.before || !counts.now) continue;
      const Counts added = counts_since(*counts.before, *counts.now, disk);
      parts[{id}].requests += added.requests;
      parts[{id}].bytes += added.bytes;
    }
  }
  return parts;
}

DiskShares Monitor::estimated_shares(const Device& disk) {
  constexpr double kLeastRequestBytes = 4096;
  DiskShares shares{disk.name, disk.figures};
  std::map<Party, Counts> parts = counts_of_cgroups(disk);
  std::set<std::string> hidden_jobs;
  std::size_t hidden_processes = 0;
  for (const auto& [pid, process] : table_.processes()) {
    if (has_cgroup_counts(process.job.id)) continue;
    const double bytes = process.recent.read_bytes + std::max(0.0, process.recent.written_bytes);
    if (!process.total && !process.stat.is_kernel_thread && !process.stat.has_ended) {
      ++hidden_processes;
      if (!process.job.id.empty()) hidden_jobs.insert(process.job.id);
    } else if (bytes > 0 &&
               (disks_used_by(process).empty() || disks_used_by(process).contains(disk.number))) {
      parts[party_of(pid)].bytes += bytes;
      parts[party_of(pid)].loose_bytes += std::clamp(bytes - process.recent.bytes_in_calls, 0.0, bytes);
      parts[party_of(pid)].requests += std::min(process.recent.calls, bytes / kLeastRequestBytes);
    }
  }
  std::erase_if(parts, [](const auto& part) { return part.second.requests + part.second.bytes == 0; });
  std::vector<Counts> counts;
  for (const auto& [party, its] : parts) counts.push_back(its);
  const std::vector<double> percents = estimate_busy_percents(disk, elapsed_, counts);
  auto percent = percents.begin();
  double other = disk.figures.value_or(collectors::DiskFigures{}).busy_percent;
  double largest = 0;
  auto completed = counts.begin();
  for (const auto& [party, given] : parts) {
    const double busy = *percent++;
    const Counts& its = *completed++;
    if (party.job.empty()) {
      if (busy > largest) name_other_process(party, shares);
      largest = std::max(largest, busy);
      continue;
    }
    other -= busy;
    hidden_jobs.erase(party.job);
    shares.jobs.push_back({party.job, users_[party.job], disk.figures ? std::optional{busy} : std::nullopt,
                           its.requests / to_seconds(elapsed_),
                           its.bytes / collectors::kBytesPerMb / to_seconds(elapsed_)});
  }
  for (const std::string& job : hidden_jobs) shares.jobs.push_back({job, users_[job]});
  if (disk.figures) shares.other_busy_percent = std::max(0.0, other);
  put_largest_first(shares.jobs);
  shares.notes.push_back(formatted("Shares are estimates from counts of requests and bytes, because {}.",
                                   tracer_ ? "none of this device's requests was traced" : why_untraced()));
  if (hidden_processes > 0)
    shares.notes.push_back(
        formatted("The I/O of {} of other users cannot be read, and counts as other.",
                  hidden_processes == 1 ? "1 process" : formatted("{} processes", hidden_processes)));
  return shares;
}

}  // namespace nodeward::jobs
