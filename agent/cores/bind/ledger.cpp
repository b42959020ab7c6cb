#include "agent/cores/bind/ledger.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/cores/bind/ledger_view.hpp"
#include "agent/cores/bind/topology_cache.hpp"

namespace nodeward::bind {
namespace {

constexpr mode_t kShared = 01777;
constexpr mode_t kPrivate = 0700;
// It is root's, and every Linux host has it. A directory of ours in it could be made by any user first.
constexpr const char* kSpareDirectory = "/dev/shm";
// For each task: a holder's line, and another if the task is started again.
constexpr std::size_t kRoomForHoldersBytes = 200;

// With no umask the directory has its mode from the start, so a racing user never finds it closed.
bool make_if_missing(const std::string& path, mode_t mode) {
  const mode_t old_mask = ::umask(0);
  const bool is_there = ::mkdir(path.c_str(), mode) == 0 || errno == EEXIST;
  ::umask(old_mask);
  return is_there;
}

// Not $XDG_RUNTIME_DIR: a user's batch jobs and logins must find the same place.
std::string own_ledger() { return formatted("/tmp/nodeward-ledger.{}", ::geteuid()); }

bool overwrite(const Fd& file, std::size_t at, char byte) {
  return ::pwrite(file.get(), &byte, 1, static_cast<off_t>(at)) == 1;
}

}  // namespace

HolderLine::HolderLine(Fd file, std::size_t end, const Holder& holder)
    : file_(std::move(file)), start_(end - to_text(holder).size()), end_(end) {}

Result<HolderLine> HolderLine::append(const SharedDirectory& directory, const std::string& claim,
                                      const Holder& holder) {
  OpenEntry entry = NW_TRY(directory.open(claim, O_WRONLY | O_APPEND));
  if (entry.status.st_uid != ::geteuid()) return fail("the claim {} is another user's", claim);
  // The newline ends the line of a writer that was killed halfway.
  const std::string text = "\n" + to_text(holder);
  const ssize_t written = ::write(entry.file.get(), text.data(), text.size());
  if (written < 0) return fail_errno("cannot join the claim {}", claim);
  const auto end = static_cast<std::size_t>(::lseek(entry.file.get(), 0, SEEK_CUR));
  ::fcntl(entry.file.get(), F_SETFL, 0);  // or pwrite would append too
  const std::size_t missing = text.size() - static_cast<std::size_t>(written);
  HolderLine line{std::move(entry.file), end + missing, holder};
  if (missing == 0) return line;
  if (written > 1) line.withdraw();
  return Error{formatted("cannot join the claim {}: the ledger is full", claim), ENOSPC};
}

Result<> HolderLine::grant() const {
  if (!overwrite(file_, end_ - 2, kGrantedMark)) return fail_errno("cannot write to the ledger");
  return Ok{};
}

// Readers skip a key that they do not know.
void HolderLine::withdraw() const { overwrite(file_, start_, '#'); }

Ledger::Ledger(const std::string& path, const struct stat& status)
    : directories_{SharedDirectory{path}}, boot_id_(read_attribute("/proc/sys/kernel/random/boot_id")) {
  if ((status.st_mode & S_IWOTH) != 0)
    directories_.emplace_back(kSpareDirectory, formatted("nodeward.{}.{}.", status.st_dev, status.st_ino));
}

Result<Ledger> Ledger::at(const std::string& path) {
  struct stat status {};
  if (::stat((path + "/").c_str(), &status) != 0)
    return fail_errno("cannot open the ledger {}", printable(path));
  return Ledger{path, status};
}

std::optional<Ledger> Ledger::find_existing(const Environment& environment) {
  const std::string chosen = environment.get("NODEWARD_LEDGER");
  Result<Ledger> ledger = at(!chosen.empty()                    ? chosen
                             : exists(std::string{kNodeLedger}) ? std::string{kNodeLedger}
                                                                : own_ledger());
  return ledger ? std::optional{std::move(*ledger)} : std::nullopt;
}

Result<Ledger> Ledger::open(const Environment& environment) {
  const uid_t user = ::geteuid();
  if (const std::string chosen = environment.get("NODEWARD_LEDGER"); !chosen.empty()) {
    if (Result<Ledger> ledger = at(chosen)) return ledger;
    if (make_if_missing(chosen, user == 0 ? kShared : kPrivate)) return at(chosen);
    return fail_errno("cannot open the ledger {}", printable(chosen));
  }

  const std::string shared{kNodeLedger};
  if (::access(shared.c_str(), R_OK | W_OK | X_OK) == 0 ||
      (user == 0 && errno == ENOENT && make_if_missing(directory_name(shared), 0755) &&
       make_if_missing(shared, kShared)))
    return at(shared);

  const std::string own = own_ledger();
  struct stat status {};
  if (!make_if_missing(own, kPrivate) || ::lstat(own.c_str(), &status) != 0)
    return fail_errno("cannot open the ledger {}", own);
  if (status.st_uid != user || !S_ISDIR(status.st_mode))
    return fail("the ledger {} belongs to uid {}; have it removed, or set NODEWARD_LEDGER", own,
                status.st_uid);
  return Ledger{own, status};
}

Result<planner::Machine> Ledger::machine(std::string_view launch) const {
  return this_machine(directories_, boot_id_, launch);
}

Result<std::vector<Claim>> Ledger::read(const LivenessProbe& probe, TimePoint deadline) const {
  LedgerView view{*this, probe, deadline};
  NW_TRY(view.refresh());
  std::vector<Claim> claims;
  for (LedgerView::Entry* const entry : view.entries()) {
    NW_TRY(view.judge(*entry));
    if (entry->claim.is_alive()) claims.push_back(std::move(entry->claim));
  }
  std::ranges::sort(claims, {}, &Claim::age_order);
  return claims;
}

Result<HolderLine> Ledger::add(const Claim& claim) const {
  const std::string text = to_text(claim);
  const std::size_t room =
      claim.plan.size() == 1 ? 0 : text.size() + claim.plan.size() * kRoomForHoldersBytes;
  Result<Fd> file = directories_.front().publish(claim.name, text, 0644, room);
  if (!file && is_lack_of_space(file.error()) && directories_.size() > 1) {
    if (Result<Fd> spare = directories_.back().publish(claim.name, text, 0644, room)) file = std::move(spare);
  }
  if (!file) return file.error().within("the ledger takes no claim");
  return HolderLine{std::move(*file), text.size(), claim.holders.back()};
}

}  // namespace nodeward::bind
