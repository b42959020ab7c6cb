#include "agent/cores/bind/ledger_view.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <ctime>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::bind {
namespace {

constexpr std::size_t kLargestEntryBytes = 4 * kMiB;
constexpr std::time_t kLateRankSeconds = 60;
constexpr std::size_t kMostLeftoversAtOnce = 100;

// What one user's files may cost a launch, in bytes of memory or the like in time. 8,192 tasks fit. The limit
// is for each user, so whoever passes it hides only claims of their own.
constexpr std::size_t kMostCostForAUser = 32 * kMiB;
constexpr std::size_t kCostOfAFileOrHolder = 512;

std::size_t cost_of(const Claim& claim) {
  std::size_t cost = claim.holders.size() * kCostOfAFileOrHolder + claim.within.size() * sizeof(std::string);
  for (const planner::TaskPlan& task : claim.plan) {
    cost += sizeof task;
    for (const IdSet* ids : {&task.allocated, &task.cpus, &task.reserved, &task.nodes})
      cost += ids->words().size_bytes();
  }
  return cost;
}

// A claim that was not read for such a cause may well hold cores.
bool is_readers_own_trouble(const Error& error) {
  return error.code == EMFILE || error.code == ENFILE || error.code == ENOMEM || error.code == EIO;
}

}  // namespace

bool LedgerView::Entry::awaits_ranks() const {
  return std::time(nullptr) - last_change < kLateRankSeconds && claim.was_granted() &&
         claim.has_unstarted_tasks();
}

Result<> LedgerView::check_time() const {
  if (deadline_ == TimePoint::max() || Clock::now() < deadline_) return Ok{};
  return Error{formatted("the ledger {} is too large to read in time; `nodeward doctor` tells why",
                         printable(ledger_.path())),
               EAGAIN};
}

void LedgerView::note_leftover(const SharedDirectory& directory, std::string_view name, uid_t owner) {
  if (leftovers_.size() < kMostLeftoversAtOnce && owner == probe_.user())
    leftovers_.emplace_back(&directory, name);
}

// False if the file holds no claim of this boot.
Result<bool> LedgerView::load(Entry& entry) {
  const std::string name = entry.claim.name;
  entry.claim.holders.clear();
  entry.is_judged = false;
  const Result<OpenEntry> file = entry.directory->open(name, O_RDONLY);
  if (!file) return is_readers_own_trouble(file.error()) ? Result<bool>{file.error()} : false;
  const uid_t owner = file->status.st_uid;
  entry.size = static_cast<std::size_t>(file->status.st_size);
  entry.last_change = file->status.st_mtime;
  std::size_t& spent = cost_by_user_[owner];
  if (entry.size > kLargestEntryBytes || spent > kMostCostForAUser) return false;

  const std::string text = NW_TRY(read_entry(*file));
  std::optional<Claim> claim = parse_claim(text);
  const std::size_t cost = kCostOfAFileOrHolder + text.size() + (claim ? cost_of(*claim) : 0);
  spent += cost - std::exchange(entry.cost, cost);
  if (!claim || claim->boot_id != ledger_.boot_id()) {
    if (!is_other_version(text)) note_leftover(*entry.directory, name, owner);
    return false;
  }
  entry.claim = std::move(*claim);
  entry.claim.name = name;
  entry.claim.owner = owner;
  entry.extent = {};
  for (const planner::TaskPlan& task : entry.claim.plan) (entry.extent |= task.allocated) |= task.reserved;
  return true;
}

Result<> LedgerView::read_again(Entry& entry) {
  NW_TRY(load(entry));
  return Ok{};
}

Result<LedgerView::Entry*> LedgerView::read_new(const SharedDirectory& directory, std::string_view name) {
  // One system call is all that an empty file costs.
  const std::optional<struct stat> status = directory.status_of(name);
  if (!status || !S_ISREG(status->st_mode)) return nullptr;
  if (status->st_size == 0) note_leftover(directory, name, status->st_uid);
  if (status->st_size == 0 || cost_by_user_[status->st_uid] > kMostCostForAUser) return nullptr;
  Entry entry{.directory = &directory, .claim = {.name = std::string{name}}};
  if (!NW_TRY(load(entry))) return nullptr;
  return &entries_.insert_or_assign(Key{&directory, name}, std::move(entry)).first->second;
}

void LedgerView::note_if_abandoned(const SharedDirectory& directory, std::string_view draft) {
  const std::optional<struct stat> status = directory.status_of(draft);
  if (status && std::time(nullptr) - status->st_mtime > kLateRankSeconds)
    note_leftover(directory, draft, status->st_uid);
}

Result<std::size_t> LedgerView::refresh(std::string_view launch, std::string_view own) {
  for (auto& [key, entry] : entries_) entry.is_listed = false;
  const std::size_t known = entries_.size();
  const auto known_to_pass_over = std::ssize(passed_over_);
  for (const SharedDirectory& directory : ledger_.directories()) {
    const Result<> listed = directory.list([&](std::string_view name) -> Result<> {
      NW_TRY(check_time());
      const bool is_draft = name.starts_with(kDraftPrefix);
      if (!is_draft && !is_claim_name(name)) return Ok{};
      const std::size_t hash = std::hash<std::string_view>{}(name) + directory.path().size();
      if (std::binary_search(passed_over_.begin(), passed_over_.begin() + known_to_pass_over, hash))
        return Ok{};
      if (const auto found = entries_.find(Key{&directory, name}); found != entries_.end()) {
        found->second.is_listed = true;
      } else if (is_draft && launch.empty()) {
        note_if_abandoned(directory, name);
        passed_over_.push_back(hash);
      } else if (!is_draft && name != own && (launch.empty() || names_launch(name, launch))) {
        if (NW_TRY(read_new(directory, name)) == nullptr) passed_over_.push_back(hash);
      }
      return Ok{};
    });
    // Some containers have no spare directory.
    if (!listed && (&directory == ledger_.directories().data() || listed.error().code == EAGAIN ||
                    is_readers_own_trouble(listed.error())))
      return listed.error();
  }
  if (std::ssize(passed_over_) > known_to_pass_over) std::ranges::sort(passed_over_);
  const std::size_t added = entries_.size() - known;
  std::erase_if(entries_, [&](const auto& item) {
    if (!item.second.is_listed) cost_by_user_[item.second.claim.owner] -= item.second.cost;
    return !item.second.is_listed;
  });
  return added;
}

LedgerView::Entry* LedgerView::find_own(std::string_view name) {
  for (const SharedDirectory& directory : ledger_.directories()) {
    if (!is_claim_name(name)) break;
    const auto known = entries_.find(Key{&directory, name});
    Entry* const entry =
        known != entries_.end() ? &known->second : read_new(directory, name).value_or(nullptr);
    if (entry != nullptr && entry->claim.owner == probe_.user()) return entry;
  }
  return nullptr;
}

std::vector<LedgerView::Entry*> LedgerView::entries() {
  std::vector<Entry*> all;
  all.reserve(entries_.size());
  for (auto& [key, entry] : entries_) all.push_back(&entry);
  return all;
}

Result<> LedgerView::judge(Entry& entry) {
  NW_TRY(check_time());
  // A holder that asked has had its answer written over the old text.
  if (entry.claim.is_asking()) NW_TRY(load(entry));
  // While the holders are judged one by one, a rank may join and the one that let it in may end. So the
  // verdicts stand only if the file has not grown. If it keeps growing, every holder counts as alive.
  for (int round = 0; round < 3; ++round) {
    for (Holder& holder : entry.claim.holders)
      holder.is_alive = holder.is_alive && probe_.is_alive(holder.identity, entry.claim.owner);
    entry.is_judged = true;
    if (!entry.claim.holders.empty() && std::ranges::all_of(entry.claim.holders, &Holder::is_alive) &&
        entry.claim.was_granted())
      break;
    const std::optional<struct stat> status = entry.directory->status_of(entry.claim.name);
    if (status && static_cast<std::size_t>(status->st_size) == entry.size) break;
    if (!NW_TRY(load(entry))) break;
  }
  return Ok{};
}

bool LedgerView::has_live(Entry& entry, const std::function<bool(const Holder&)>& is_chosen) {
  std::vector<Holder>& holders = entry.claim.holders;
  return std::any_of(holders.rbegin(), holders.rend(), [&](const Holder& holder) {
    return holder.is_alive && is_chosen(holder) && probe_.is_alive(holder.identity, entry.claim.owner);
  });
}

bool LedgerView::is_alive(Entry& entry) {
  return has_live(entry, [](const Holder&) { return true; });
}

bool LedgerView::is_running(Entry& entry, std::size_t rank) {
  return has_live(entry, [&](const Holder& holder) { return holder.has(rank); });
}

void LedgerView::remove_if_ended(Entry& entry) {
  const auto has_ended = [&] { return !entry.claim.is_alive() && !entry.awaits_ranks(); };
  if (entry.is_judged ? !has_ended() : !judge(entry) || !has_ended()) return;
  // Another may have been stopped just here, for hours. So the claim is deleted only after a line that tells
  // late ranks to go elsewhere, and that line counts only if nobody has joined since the claim was judged.
  const Result<OpenEntry> file = entry.directory->open(entry.claim.name, O_WRONLY | O_APPEND);
  if (!file || file->status.st_nlink != 1 || file->status.st_uid != entry.claim.owner) return;
  const std::string line = closing_line(entry.size);
  if (static_cast<std::size_t>(file->status.st_size) == entry.size && write_all(file->file.get(), line) &&
      static_cast<std::size_t>(::lseek(file->file.get(), 0, SEEK_CUR)) == entry.size + line.size())
    entry.directory->remove(entry.claim.name);
}

void LedgerView::tidy() {
  // The directory is sticky, so another user's files can be removed only by that user or by root.
  for (auto& [key, entry] : entries_) {
    if (probe_.user() == 0 || entry.claim.owner == probe_.user()) remove_if_ended(entry);
  }
  for (const auto& [directory, name] : std::exchange(leftovers_, {})) directory->remove(name);
}

std::vector<uid_t> LedgerView::users_over_limit() const {
  std::vector<uid_t> users;
  for (const auto& [user, cost] : cost_by_user_) {
    if (cost > kMostCostForAUser) users.push_back(user);
  }
  return users;
}

}  // namespace nodeward::bind
