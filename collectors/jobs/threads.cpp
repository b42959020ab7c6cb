#include "collectors/jobs/threads.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <array>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::jobs {
namespace {

// Their first argument is a descriptor.
constexpr std::array kCallsOnAFile{SYS_read,       SYS_write,    SYS_pread64,   SYS_pwrite64,   SYS_readv,
                                   SYS_writev,     SYS_preadv,   SYS_pwritev,   SYS_fsync,      SYS_fdatasync,
                                   SYS_getdents64, SYS_fstat,    SYS_ftruncate, SYS_fallocate,  SYS_flock,
                                   SYS_fcntl,      SYS_sendfile, SYS_openat,    SYS_newfstatat, SYS_unlinkat};

// These files come in one read, and there are two for each thread, so each call counts.
class SmallFiles {
 public:
  explicit SmallFiles(const std::string& directory)
      : directory_(::open(directory.c_str(), O_PATH | O_CLOEXEC)) {}

  // The text is valid until the next call.
  std::string_view read(pid_t thread, std::string_view name) {
    const Fd file{::openat(directory_.get(), std::to_string(thread).append("/").append(name).c_str(),
                           O_RDONLY | O_CLOEXEC)};
    const ssize_t count = file ? ::read(file.get(), bytes_.data(), bytes_.size()) : 0;
    return {bytes_.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))};
  }

 private:
  Fd directory_;
  std::array<char, 2048> bytes_{};
};

bool names_any(std::string_view functions, std::initializer_list<std::string_view> pieces) {
  return std::ranges::any_of(
      pieces, [&](std::string_view piece) { return functions.find(piece) != std::string_view::npos; });
}

// The link's text needs no word from the file system.
std::optional<collectors::Mount> mount_in_use(const std::string& process, std::string_view call,
                                              const collectors::MountTable& mounts) {
  if (!contains(kCallsOnAFile, parse_integer<int>(take_word(call)).value_or(-1))) return std::nullopt;
  const std::string argument{take_word(call)};
  const std::string link = formatted("{}/fd/{}", process, std::strtoull(argument.c_str(), nullptr, 16));
  const std::string path = read_link(link).value_or("");
  if (struct stat status{};
      path.starts_with("/dev/") && ::stat(link.c_str(), &status) == 0 && S_ISBLK(status.st_mode))
    return collectors::Mount{.number = {major(status.st_rdev), minor(status.st_rdev)}, .type = "block"};
  const collectors::Mount* const mount = mounts.holding(path);
  return mount != nullptr ? std::optional{*mount} : std::nullopt;
}

void find_activity(Thread& thread, char state, SmallFiles& files, const std::string& process,
                   const collectors::MountTable& mounts) {
  const bool is_blocked = state == 'D' || state == 'I';
  std::string functions{state == 'S' || is_blocked ? files.read(thread.id, "wchan") : ""};
  if (functions == "0") functions.clear();
  std::optional<collectors::Mount> mount;
  if (is_blocked) {
    functions += files.read(thread.id, "stack");  // only root may
    const std::string_view call = files.read(thread.id, "syscall");
    if (call.starts_with("running")) return;
    if (call.starts_with("-1 ")) functions += " page_fault";
    mount = mount_in_use(process, call, mounts);
    // A brief block, as in a fork or an exec, may have given way to a sleep or an exit during those reads.
    const auto now = collectors::parse_process_stat(files.read(thread.id, "stat"));
    if (!now || now->state == 'S' || now->has_ended)
      return find_activity(thread, now ? now->state : 'X', files, process, mounts);
  }
  thread.activity = activity_of(state, functions, mount ? &*mount : nullptr);
  if (mount && mount->is_nfs() == (thread.activity == Activity::nfs)) thread.device = mount->number;
}

}  // namespace

Activity activity_of(char state, std::string_view functions, const collectors::Mount* mount) {
  using enum Activity;
  if (state == 'R') return running;
  if (state == 'Z' || state == 'X') return ended;
  if (state == 'T' || state == 't' || names_any(functions, {"refrigerator", "freezer_trap"}))
    return suspended;
  // Lustre and FUSE wait for their servers as if they slept, and so does a thread that waits for its own AIO.
  if (names_any(functions, {"ptlrpc", "osc_", "request_wait_answer", "fuse_simple"})) return other;
  if (state == 'S' && names_any(functions, {"do_wait"})) return awaits_child;
  if (state == 'S') return names_any(functions, {"read_events", "io_cqring_wait"}) ? disk : asleep;
  // The parent of a vfork() waits for its child, and not for the machine.
  if (names_any(functions, {"vfork", "kernel_clone", "_do_fork"})) return awaits_child;
  if (names_any(functions,
                {"swap", "reclaim", "shrink_", "over_high", "try_charge", "free_pages", "congestion_wait"}))
    return memory;
  if (names_any(functions, {"rpc_", "nfs"}) || (mount != nullptr && mount->is_nfs())) return nfs;
  if (names_any(functions, {"page_fault", "filemap_fault"})) return page;
  if (mount != nullptr && mount->type == "block") return disk;
  if (mount != nullptr && !mount->needs_no_server()) return other;
  if (names_any(functions, {"io_schedule", "jbd2", "xlog", "xfs_", "ext4", "btrfs", "blk", "bio", "dio",
                            "folio_wait", "on_page", "on_buffer", "balance_dirty", "rq_qos", "writeback"}) ||
      (mount != nullptr && mount->is_on_disks()))
    return disk;
  return functions.empty() ? hidden : other;
}

std::vector<Thread> read_threads(const std::string& root, const collectors::ProcessStat& process,
                                 std::span<const Thread> earlier, const collectors::MountTable& mounts) {
  const std::string directory = formatted("{}/proc/{}", root, process.pid);
  std::vector<Thread> threads;
  if (process.threads == 1) threads.push_back({process.pid});
  for (const std::string& name :
       process.threads == 1 ? std::vector<std::string>{} : list_directory(directory + "/task"))
    threads.push_back({parse_integer<pid_t>(name).value_or(0)});
  std::ranges::sort(threads, {}, &Thread::id);
  SmallFiles files{directory + "/task"};
  for (Thread& thread : threads) {
    std::string_view times = files.read(thread.id, "schedstat");
    thread.run_ns = parse_integer<std::uint64_t>(take_word(times)).value_or(0);
    thread.wait_ns = parse_integer<std::uint64_t>(take_word(times)).value_or(0);
    thread.has_times = thread.run_ns > 0;
    // One that has not run is still where it was. That holds only if its times were read before its state,
    // and the state of a lone thread came first, with its process's.
    const auto old = std::ranges::lower_bound(earlier, thread.id, {}, &Thread::id);
    if (process.threads > 1 && old != earlier.end() && old->id == thread.id && thread.has_times &&
        old->run_ns == thread.run_ns && old->activity != Activity::running) {
      thread = *old;
      continue;
    }
    const auto stat =
        process.threads == 1 ? process : collectors::parse_process_stat(files.read(thread.id, "stat"));
    if (!stat) continue;
    thread.start_ticks = stat->start_ticks;
    thread.last_cpu = static_cast<std::uint16_t>(stat->last_cpu);
    find_activity(thread, stat->state, files, directory, mounts);
  }
  std::erase_if(threads, [](const Thread& thread) { return thread.start_ticks == 0; });
  return threads;
}

// The bytes of the structures, four bits to a letter.
std::string encode_threads(std::span<const Thread> threads) {
  std::string text;
  text.reserve(2 * threads.size_bytes());
  for (const std::byte byte : std::as_bytes(threads)) {
    text += static_cast<char>('a' + std::to_integer<int>(byte) / 16);
    text += static_cast<char>('a' + std::to_integer<int>(byte) % 16);
  }
  return text;
}

std::vector<Thread> decode_threads(std::string_view text) {
  std::vector<Thread> threads(text.size() / 2 / sizeof(Thread));
  for (std::byte& byte : std::as_writable_bytes(std::span{threads})) {
    byte = static_cast<std::byte>((text[0] - 'a') * 16 + (text[1] - 'a'));
    text.remove_prefix(2);
  }
  return threads;
}

}  // namespace nodeward::jobs
