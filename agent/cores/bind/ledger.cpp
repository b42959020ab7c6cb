#include "agent/cores/bind/ledger.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <ctime>

#include "agent/base/files.hpp"
#include "agent/base/handle.hpp"
#include "agent/base/random_number.hpp"
#include "agent/base/text.hpp"
#include "agent/cores/bind/shared_directory.hpp"
#include "agent/cores/bind/topology_cache.hpp"

namespace nodeward::bind {
namespace {

constexpr std::string_view kEntryPrefix = "claim.";
constexpr mode_t kShared = 01777;
constexpr mode_t kPrivate = 0700;
constexpr std::size_t kLargestEntryBytes = 4 * kMiB;
constexpr std::time_t kLateRankSeconds = 60;
// Any user can hold the lock. So a launch waits longer only for as long as other launches are getting
// through.
constexpr Duration kTimeToLock = std::chrono::milliseconds{1500};
constexpr Duration kTimeToLockInACrowd = std::chrono::seconds{30};

Fd open_directory(int parent, const std::string& path, int flags = 0) {
  return Fd{::openat(parent, path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags)};
}

Fd open_or_make(const std::string& path, mode_t mode, int flags = 0) {
  if (Fd directory = open_directory(AT_FDCWD, path, flags); directory || errno != ENOENT) return directory;
  // With no umask the directory has its mode from the start, so a racing user never finds it closed.
  const mode_t old_mask = ::umask(0);
  const bool made = ::mkdir(path.c_str(), mode) == 0 || errno == EEXIST;
  ::umask(old_mask);
  return made ? open_directory(AT_FDCWD, path, flags) : Fd{};
}

// Not $XDG_RUNTIME_DIR: a user's batch jobs and logins must find the same place.
std::string own_ledger() { return formatted("/tmp/nodeward-ledger.{}", ::geteuid()); }

bool is_entry_name(std::string_view name) {
  return name.starts_with(kEntryPrefix) &&
         std::ranges::all_of(name.substr(kEntryPrefix.size()), is_name_char);
}

}  // namespace

Ledger::Ledger(Fd directory, std::string path)
    : directory_(std::move(directory)),
      path_(std::move(path)),
      boot_id_(read_attribute("/proc/sys/kernel/random/boot_id")) {}

std::optional<Ledger> Ledger::find_existing(const Environment& environment) {
  const std::string chosen = environment.get("NODEWARD_LEDGER");
  const std::string path = !chosen.empty()                    ? chosen
                           : exists(std::string{kNodeLedger}) ? std::string{kNodeLedger}
                                                              : own_ledger();
  Fd directory = open_directory(AT_FDCWD, path);
  return directory ? std::optional{Ledger{std::move(directory), path}} : std::nullopt;
}

Result<Ledger> Ledger::open(const Environment& environment) {
  const uid_t user = ::geteuid();
  if (const std::string chosen = environment.get("NODEWARD_LEDGER"); !chosen.empty()) {
    Fd directory = open_or_make(chosen, user == 0 ? kShared : kPrivate);
    if (!directory) return fail_errno("cannot open the ledger {}", printable(chosen));
    return Ledger{std::move(directory), chosen};
  }

  const std::string shared{kNodeLedger};
  Fd directory = open_directory(AT_FDCWD, shared);
  if (!directory && user == 0 && open_or_make(directory_name(shared), 0755))
    directory = open_or_make(shared, kShared);
  if (directory && ::faccessat(directory.get(), ".", W_OK, 0) == 0)
    return Ledger{std::move(directory), shared};

  const std::string own = own_ledger();
  directory = open_or_make(own, kPrivate, O_NOFOLLOW);
  struct stat status {};
  if (!directory || ::fstat(directory.get(), &status) != 0)
    return fail_errno("cannot open the ledger {}", own);
  if (status.st_uid != user)
    return fail("the ledger {} belongs to uid {}; have it removed, or set NODEWARD_LEDGER", own,
                status.st_uid);
  return Ledger{std::move(directory), own};
}

Result<planner::Machine> Ledger::machine() const { return this_machine(directory_.get(), boot_id_); }

Result<Fd> Ledger::lock(TimePoint start) const {
  // The directory itself is locked, so there is no lock file to plant or replace.
  Fd lock = open_directory(directory_.get(), ".");
  const auto last_change = [&] {
    struct stat status {};
    ::fstat(directory_.get(), &status);
    return std::pair{status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  };
  if (lock && lock_by(lock.get(), start)) return lock;
  for (TimePoint deadline = start + kTimeToLock; deadline <= start + kTimeToLockInACrowd;
       deadline = Clock::now() + kTimeToLock) {
    const auto before = last_change();
    if (lock && lock_by(lock.get(), deadline)) return lock;
    if (errno != EWOULDBLOCK) return fail_errno("cannot lock the ledger {}", printable(path_));
    if (last_change() == before) break;
  }
  return Error{
      formatted("another process keeps the ledger {} locked; `lslocks` shows which", printable(path_)),
      EAGAIN};
}

Result<> Ledger::for_each_name(const HasTime& has_time,
                               const std::function<void(std::string_view)>& visit) const {
  const Handle<DIR, ::closedir> listing{
      ::fdopendir(::openat(directory_.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC))};
  if (!listing) return fail_errno("cannot read the ledger {}", printable(path_));
  while (const dirent* entry = ::readdir(listing.get())) {
    if (is_entry_name(entry->d_name)) visit(entry->d_name);
    if (!has_time())
      return Error{formatted("the ledger {} is too large to read in time", printable(path_)), EAGAIN};
  }
  return Ok{};
}

std::optional<off_t> Ledger::size_of(const std::string& name) const {
  struct stat status {};
  if (::fstatat(directory_.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return std::nullopt;
  return status.st_size;
}

// The directory is sticky, so another user's old entry can be removed only by that user or by root.
void Ledger::remove(const std::string& name) const { ::unlinkat(directory_.get(), name.c_str(), 0); }

Result<std::vector<Claim>> Ledger::read(const LivenessProbe& probe, TimePoint deadline) const {
  const HasTime has_time = [&] { return Clock::now() < deadline; };
  std::vector<Claim> claims;
  NW_TRY(for_each_name(has_time, [&](std::string_view name) {
    if (auto claim = read_entry(std::string{name}, probe, has_time).claim)
      claims.push_back(std::move(*claim));
  }));
  std::ranges::sort(claims, {}, &Claim::age_order);
  return claims;
}

std::optional<Claim> Ledger::find(const std::string& name, const LivenessProbe& probe) const {
  const TimePoint deadline = Clock::now() + std::chrono::milliseconds{100};
  auto claim = read_entry(name, probe, [&] { return Clock::now() < deadline; }).claim;
  return claim && claim->is_alive() ? claim : std::nullopt;
}

Ledger::Entry Ledger::read_entry(const std::string& name, const LivenessProbe& probe,
                                 const HasTime& has_time) const {
  if (!is_entry_name(name)) return {};
  const auto entry = open_entry(directory_.get(), name, O_RDONLY);
  if (!entry) return {};
  const bool is_too_large = static_cast<std::size_t>(entry->status.st_size) > kLargestEntryBytes;
  const auto text =
      is_too_large ? std::string{} : read_all(entry->file.get(), kLargestEntryBytes).value_or("");
  const off_t size = entry->status.st_size;
  auto claim = parse_claim(text);
  if (!claim || claim->boot_id != boot_id_) return {.is_obsolete = !is_other_version(text), .size = size};

  claim->name = name;
  claim->owner = entry->status.st_uid;
  for (Holder& holder : claim->holders) {
    if (!has_time()) return {};
    holder.is_alive = probe.is_alive(holder.identity);
  }
  if (claim->is_alive()) return {std::move(claim), false, size};
  const bool awaits_ranks =
      std::time(nullptr) - entry->status.st_mtime < kLateRankSeconds && !claim->unstarted_tasks().empty();
  return awaits_ranks ? Entry{std::move(claim), false, size} : Entry{std::nullopt, true, size};
}

Result<std::string> Ledger::add(const Claim& claim) const {
  const std::string name = formatted("{}{:016x}{}", kEntryPrefix, random_number(), summary_for_name(claim));
  const std::string context = "ledger " + printable(path_);
  const OpenEntry entry =
      NW_TRY(open_entry(directory_.get(), name, O_WRONLY | O_CREAT | O_EXCL).within(context));
  // Everyone must be able to read it, whatever the job's umask.
  const Result<> written = ::fchmod(entry.file.get(), 0644) == 0 ? write_all(entry.file.get(), to_text(claim))
                                                                 : fail_errno("cannot share an entry");
  if (written) return name;
  ::unlinkat(directory_.get(), name.c_str(), 0);
  return written.error().within(context);
}

Result<> Ledger::join(const std::string& name, const Holder& holder) const {
  const std::string context = "ledger " + printable(path_);
  const OpenEntry entry = NW_TRY(open_entry(directory_.get(), name, O_WRONLY | O_APPEND).within(context));
  if (entry.status.st_uid != ::geteuid()) return fail("{}: the entry {} is another user's", context, name);
  ::futimens(directory_.get(),
             nullptr);  // tells those who wait for the lock that launches are getting through
  return write_all(entry.file.get(), to_text(holder)).within(context);
}

}  // namespace nodeward::bind
