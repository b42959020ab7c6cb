#include "collectors/accounts/account.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <utility>

#include "agent/base/text.hpp"

namespace nodeward::accounts {
namespace {

// A record is a line of text for each thing, so no text may hold a tab or a line break.
std::string fit_for_a_record(std::string_view text) {
  const std::string safe = printable(text);
  std::string_view rest = safe;
  std::string kept;
  while (!rest.empty() && kept.size() + 4 < Account::kLongestText) kept += take_character(rest);
  return rest.empty() ? kept : kept + "...";
}

void spread(Account& account, double from, double until, const Times& times) {
  std::vector<Times>& slices = account.slices;
  while (until > account.slice_seconds * Account::kMaxSlices) {
    std::vector<Times> wider((slices.size() + 1) / 2);
    for (std::size_t at = 0; at < slices.size(); ++at) wider[at / 2].add(slices[at]);
    slices = std::move(wider);
    account.slice_seconds *= 2;
  }
  const double width = account.slice_seconds;
  slices.resize(std::max(slices.size(), static_cast<std::size_t>(std::ceil(until / width))));
  for (auto at = static_cast<std::size_t>(from / width); at < slices.size(); ++at) {
    const double start = static_cast<double>(at) * width;
    slices[at].add(times,
                   std::max(0.0, std::min(until, start + width) - std::max(from, start)) / (until - from));
  }
}

// The smallest joins its nearest relative, so that its time still counts.
void drop_smallest(std::vector<Episode>& episodes) {
  const auto smallest = std::ranges::min_element(episodes, {}, &Episode::lost);
  const Episode gone = std::move(*smallest);
  episodes.erase(smallest);
  const auto distance = [&](const Episode& other) {
    const bool is_relative = other.cause == gone.cause && other.subject == gone.subject;
    return std::tuple{!is_relative, other.culprit != gone.culprit,
                      std::max(other.from - gone.to, gone.from - other.to)};
  };
  const auto nearest = std::ranges::min_element(episodes, {}, distance);
  if (!std::get<0>(distance(*nearest))) nearest->merge(gone);
}

}  // namespace

double Times::all_work() const { return std::accumulate(work.begin(), work.end(), 0.0); }

void Times::add(const Times& other, double factor) {
  for (std::size_t part = 0; part < work.size(); ++part) work[part] += factor * other.work[part];
  seen += factor * other.seen;
  idle += factor * other.idle;
  suspended += factor * other.suspended;
}

void Episode::merge(const Episode& other) {
  const double weight = lost + other.lost > 0 ? other.lost / (lost + other.lost) : 0;
  level += weight * (other.level - level);
  // What a server took before must be from before.
  if (cause == Cause::nfs) detail = other.from < from ? other.detail : detail;
  if (cause == Cause::paging) detail = std::max(detail, other.detail);
  if (cause != Cause::nfs && cause != Cause::paging && other.culprit == culprit)
    detail += weight * (other.detail - detail);
  lost += other.lost;
  from = std::min(from, other.from);
  to = std::max(to, other.to);
}

void Account::add(double until, const Times& times, std::vector<Episode> seen) {
  if (until <= seconds) return;
  const double from = std::exchange(seconds, until);
  spread(*this, from, until, times);
  // A wait that comes and goes is missed by some samples.
  const double longest_gap = std::max(4 * (until - from), until / 100);
  for (Episode& episode : seen) {
    episode.subject = fit_for_a_record(episode.subject);
    episode.culprit = fit_for_a_record(episode.culprit);
    episode.from = from;
    episode.to = until;
    const auto going_on = std::ranges::find_if(episodes, [&](const Episode& old) {
      return old.cause == episode.cause && old.subject == episode.subject && old.culprit == episode.culprit &&
             (old.level == 0) == (episode.level == 0) && from - old.to <= longest_gap;
    });
    if (going_on != episodes.end()) {
      going_on->merge(episode);
      continue;
    }
    // The new one is still small, and must get its chance to grow.
    if (episodes.size() >= kMaxEpisodes) drop_smallest(episodes);
    episodes.push_back(std::move(episode));
  }
}

Times Account::total() const {
  Times all;
  for (const Times& slice : slices) all.add(slice);
  return all;
}

Shares shares_of(const Account& account) {
  const Times all = account.total();
  Shares shares;
  for (std::size_t part = 0; part < shares.size() && all.all_work() > 0; ++part) {
    const bool is_blocked = part > kCpu;
    const bool is_hidden =
        is_blocked && part != kOther && all.work[part] == 0 && account.unseen.contains(kUnseenBlockers);
    const bool is_unseen = is_blocked ? account.unseen.contains(kUnseenStates)
                                      : part == kCpu && account.unseen.contains(kUnseenCpuWaits);
    if (!is_hidden && !is_unseen) shares[part] = 100 * all.work[part] / all.all_work();
  }
  return shares;
}

std::optional<double> idle_percent_of(const Account& account) {
  const Times all = account.total();
  if (all.seen <= 0 || account.unseen.contains(kUnseenStates)) return std::nullopt;
  return 100 * all.idle / all.seen;
}

}  // namespace nodeward::accounts
