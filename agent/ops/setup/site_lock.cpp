#include "agent/ops/setup/site_lock.hpp"

#include <unistd.h>

#include <csignal>
#include <thread>

#include "agent/base/environment.hpp"
#include "agent/base/files.hpp"
#include "agent/base/random_number.hpp"
#include "agent/base/stable_hash.hpp"
#include "agent/base/text.hpp"

namespace nodeward::setup {
namespace {

// A run takes a fraction of a second.
constexpr Duration kLongestTurn = std::chrono::seconds{60};
constexpr std::uint64_t kLongestPauseMs = 100;

std::string lock_in(const std::string& directory) { return directory + "/.nodeward-setup.lock"; }

// Pids mean something only within one boot and one namespace.
std::string pid_space() {
  return read_attribute("/proc/sys/kernel/random/boot_id") + read_link("/proc/self/ns/pid").value_or("");
}

bool has_died(std::string_view holder) {
  take_word(holder);
  const bool is_here = take_word(holder) == pid_space();
  const auto pid = parse_integer<pid_t>(take_word(holder));
  return is_here && pid && ::kill(*pid, 0) != 0 && errno == ESRCH;
}

// Of several waiters, only the one that makes the mark may remove this holder's lock.
void break_lock(const std::string& path, const std::string& holder) {
  const std::string mark = formatted("{}.{:x}", path, stable_hash(holder));
  if (::symlink("broken", mark.c_str()) != 0) return;
  if (read_link(path) == holder) ::unlink(path.c_str());
  ::unlink(mark.c_str());
}

}  // namespace

// A symbolic link is made in one step together with its text, which names the holder.
Result<std::unique_ptr<SiteLock>> SiteLock::take(const std::string& directory) {
  const std::string path = lock_in(directory);
  const std::string us =
      formatted("{} {} {} {:x}", this_host_name(), pid_space(), ::getpid(), random_number());
  std::string holder;
  TimePoint since = Clock::now();
  while (::symlink(us.c_str(), path.c_str()) != 0) {
    if (errno != EEXIST) return fail_errno("cannot make {}", printable(path));
    const std::string seen = read_link(path).value_or("");
    if (seen == us) break;  // NFS has sent our request twice
    if (std::exchange(holder, seen) != seen) since = Clock::now();
    if (Clock::now() - since > 2 * kLongestTurn)
      return fail("{} stays locked; if no other setup is running, remove that file", printable(path));
    if (has_died(holder) || Clock::now() - since > kLongestTurn) break_lock(path, holder);
    std::this_thread::sleep_for(std::chrono::milliseconds{1 + random_number() % kLongestPauseMs});
  }
  // NFS may still remember the files that the last holder has replaced. Listing a directory asks the server.
  list_directory(directory);
  return std::make_unique<SiteLock>(path);
}

bool SiteLock::is_taken(const std::string& directory) { return exists(lock_in(directory)); }

SiteLock::~SiteLock() { ::unlink(path_.c_str()); }

}  // namespace nodeward::setup
