// Whether launches can claim cores on this node, and who is in their way.
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "agent/base/accounts.hpp"
#include "agent/base/files.hpp"
#include "agent/base/random_number.hpp"
#include "agent/base/text.hpp"
#include "agent/cores/bind/kernel_binding.hpp"
#include "agent/cores/bind/ledger_view.hpp"
#include "agent/ops/doctor/doctor.hpp"

namespace nodeward::doctor {
namespace {

// Of the files that are no claims.
struct Clutter {
  std::size_t files = 0;
  std::size_t bytes = 0;

  // A user's topology cache and a few drafts are far below this.
  [[nodiscard]] bool is_much() const { return files > 1000 || bytes > 8 * kMiB; }
  [[nodiscard]] std::size_t weight() const { return bytes + files * 1024; }
};

std::map<uid_t, Clutter> clutter_in(const bind::Ledger& ledger, bind::LedgerView& view) {
  namespace fs = std::filesystem;
  std::map<uid_t, Clutter> by_user;
  std::vector<std::string> claims;
  for (const bind::LedgerView::Entry* entry : view.entries()) claims.push_back(entry->claim.name);
  std::ranges::sort(claims);
  std::error_code error;
  for (fs::recursive_directory_iterator at{ledger.path(), fs::directory_options::skip_permission_denied,
                                           error};
       !error && at != fs::recursive_directory_iterator{}; at.increment(error)) {
    struct stat status {};
    if (std::ranges::binary_search(claims, at->path().filename().string()) ||
        ::lstat(at->path().c_str(), &status) != 0)
      continue;
    ++by_user[status.st_uid].files;
    by_user[status.st_uid].bytes += static_cast<std::size_t>(status.st_blocks) * 512;
  }
  return by_user;
}

// Writes a claim that holds no core, reads it back and removes it. Says in which directory it landed.
Result<const bind::SharedDirectory*> try_a_claim(const bind::Ledger& ledger,
                                                 const bind::LivenessProbe& probe) {
  const bind::Claim claim{.name = bind::claim_name(random_number(), ""),
                          .boot_id = ledger.boot_id(),
                          .command = "doctor",
                          .plan = {{.cpus = NW_TRY(bind::cpu_mask_of(0))}},
                          .holders = {{.identity = NW_TRY(probe.identify(::getpid())), .is_asking = true}}};
  NW_TRY(ledger.add(claim));
  bind::LedgerView view{ledger, probe};
  const bind::LedgerView::Entry* const entry = view.find_own(claim.name);
  for (const bind::SharedDirectory& directory : ledger.directories()) directory.remove(claim.name);
  if (entry == nullptr) return fail("a claim in {} cannot be read back", printable(ledger.path()));
  return entry->directory;
}

void examine_contents(const bind::Ledger& ledger, const Examination& report) {
  const std::string shown = printable(shell_word(ledger.path()));
  const bind::LivenessProbe probe;
  const Result<const bind::SharedDirectory*> landed = try_a_claim(ledger, probe);
  bind::LedgerView view{ledger, probe};
  if (const Result<std::size_t> read = view.refresh(); !read)
    return report.fault(read.error().message, "chmod 1777 " + shown);

  const bool is_full =
      landed ? *landed != ledger.directories().data() : bind::is_lack_of_space(landed.error());
  if (!landed && !is_full)
    report.fault("launches fail: " + landed.error().message, "make " + shown + " writable");
  if (is_full) {
    report.fault(
        formatted("the file system of {} is full, so {}", shown,
                  landed ? "claims go to " + (*landed)->path() + " instead" : "launches cannot claim cores"),
        formatted("free some space there; df {0} and df -i {0} show what it lacks", shown));
  }

  const std::map<uid_t, Clutter> clutter = clutter_in(ledger, view);
  const auto weight = [](const auto& each) { return each.second.weight(); };
  const auto worst = std::ranges::max_element(clutter, {}, weight);
  const std::vector<uid_t> unread = view.users_over_limit();
  for (const auto& [user, its] : clutter) {
    const bool has_filled_it = is_full && user == worst->first && its.weight() > kMiB / 16;
    if (!has_filled_it && !its.is_much() && !contains(unread, user)) continue;
    report.fault(
        formatted("user {} has put {} of {:.1f} MiB in all into {}, apart from claims{}",
                  printable(user_name(user)), counted(its.files, "file"),
                  static_cast<double>(its.bytes) / kMiB, shown,
                  contains(unread, user) ? "; launches read only a part of that user's claims" : ""),
        formatted("when that user's jobs here have ended: find {} -mindepth 1 -uid {} -delete", shown, user));
  }
}

}  // namespace

void examine_ledger(const CheckedNode& node, const Examination& report) {
  const std::string chosen = node.environment.get("NODEWARD_LEDGER");
  const std::string path = chosen.empty() ? node.root + std::string{bind::kNodeLedger} : chosen;
  const std::string shown = printable(shell_word(path));
  const std::string above = directory_name(path);
  struct stat status {};
  if (chosen.empty() && ::stat(above.c_str(), &status) == 0 &&
      (status.st_mode & (S_IXOTH | S_IWOTH)) != S_IXOTH) {
    return report.fault(
        formatted("{} has mode {:04o}, so users {} the ledger", printable(above), status.st_mode & 07777U,
                  (status.st_mode & S_IWOTH) != 0 ? "can replace" : "cannot reach"),
        "chmod 755 " + printable(shell_word(above)));
  }
  if (::stat(path.c_str(), &status) != 0) {
    if (!chosen.empty() && errno == ENOENT)
      return report.otherwise_ok(shown + " will be made by the first launch");
    return report.doubt(formatted("{}, so each user keeps claims apart and may take another's cores",
                                  fail_errno("{}", shown).message),
                        "systemd-tmpfiles --create nodeward.conf, or install -d -m 1777 " + shown);
  }
  const unsigned mode = status.st_mode & 07777U;
  if (!S_ISDIR(status.st_mode))
    return report.fault(shown + " is not a directory", "remove it; then install -d -m 1777 " + shown);
  if ((mode & S_IWOTH) != 0 && (mode & S_ISVTX) == 0) {
    report.fault(formatted("{} has mode {:04o}, so users can delete each other's claims", shown, mode),
                 "chmod 1777 " + shown);
  } else if (chosen.empty() ? (mode & 0777U) != 0777U : ::access(path.c_str(), R_OK | W_OK | X_OK) != 0) {
    report.fault(formatted("{} has mode {:04o}, so users cannot claim cores in it", shown, mode),
                 "chmod 1777 " + shown);
  }
  if (chosen.empty() && status.st_uid != 0)
    report.fault(formatted("{} belongs to uid {}, who can delete any claim", shown, status.st_uid),
                 "chown root " + shown);
  if (const Result<bind::Ledger> ledger = bind::Ledger::at(path)) examine_contents(*ledger, report);
  report.otherwise_ok(shown + " takes claims");
}

}  // namespace nodeward::doctor
