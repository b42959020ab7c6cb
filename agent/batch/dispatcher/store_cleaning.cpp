// Deletes forgotten jobs from the store and gives their space back, in steps that need next to no space.
#include "agent/batch/dispatcher/store.hpp"

namespace nodeward::dispatcher {

void JobStore::forget(const std::vector<std::int64_t>& numbers) {
  to_delete_.insert(to_delete_.end(), numbers.begin(), numbers.end());
}

Result<> JobStore::tidy(const HasTime& has_time) {
  Result<> outcome = to_delete_.empty() ? shrink_some(has_time) : delete_some(has_time);
  pages_in_a_step_ =
      outcome ? std::min(2 * pages_in_a_step_, kMaxPagesInAStep) : std::max(pages_in_a_step_ / 8, 1);
  return outcome;
}

// The submission goes first. Without their rows, its jobs would count as not yet run.
Result<> JobStore::delete_some(const HasTime& has_time) {
  constexpr std::int64_t kJobsInAPage = 16;
  std::size_t done = 0;
  NW_TRY(database_.transact([&]() -> Result<> {
    for (int pages = 0; pages < pages_in_a_step_ && done < to_delete_.size() && (pages == 0 || has_time());
         ++pages) {
      NW_TRY(database_.run("DELETE FROM submissions WHERE number = ?", {to_delete_[done]}));
      NW_TRY(
          database_.run("DELETE FROM jobs WHERE number = ?1 AND element IN "
                        "(SELECT element FROM jobs WHERE number = ?1 LIMIT ?2)",
                        {to_delete_[done], kJobsInAPage}));
      if (database_.rows_changed() < kJobsInAPage) ++done;
    }
    return Ok{};
  }));
  to_delete_.erase(to_delete_.begin(), to_delete_.begin() + static_cast<std::ptrdiff_t>(done));
  may_shrink_ = true;
  return Ok{};
}

Result<> JobStore::shrink_some(const HasTime& has_time) {
  constexpr std::int64_t kPagesKeptForNewJobs = 256;
  constexpr std::int64_t kMaxPagesToRebuild = 2048;
  const std::int64_t free_pages = NW_TRY(database_.number("PRAGMA freelist_count"));
  const std::int64_t used_pages = NW_TRY(database_.number("PRAGMA page_count")) - free_pages;
  const bool was_shrinking = is_shrinking_;
  may_shrink_ = is_shrinking_ = free_pages > (was_shrinking ? 0 : kPagesKeptForNewJobs + used_pages / 4);
  // The file itself is cut only at a checkpoint.
  if (!is_shrinking_) return was_shrinking ? database_.run("PRAGMA wal_checkpoint") : Ok{};

  if (NW_TRY(database_.number("PRAGMA auto_vacuum")) == 0) {
    // A database that was made without auto_vacuum cannot shrink in steps. It is rebuilt once, when it holds
    // little.
    may_shrink_ = is_shrinking_ = false;
    if (used_pages > kMaxPagesToRebuild) return Ok{};
    for (const char* sql : {"PRAGMA auto_vacuum = INCREMENTAL", "VACUUM", "PRAGMA wal_checkpoint"})
      NW_TRY(database_.run(sql));
    return Ok{};
  }
  return database_.transact([&]() -> Result<> {
    for (int pages = 0; pages < pages_in_a_step_ && (pages == 0 || has_time()); ++pages)
      NW_TRY(database_.run("PRAGMA incremental_vacuum(1)"));
    return Ok{};
  });
}

}  // namespace nodeward::dispatcher
