#include "collectors/accounts/findings.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "agent/base/text.hpp"

namespace nodeward::accounts {
namespace {

using NameOf = std::function<std::string(uid_t)>;

// A cause is worth a line if it has cost this share of the job's life, or this long however long the job is.
constexpr double kLeastShare = 0.1;
constexpr double kLeastShareAsleep = 0.2;
constexpr double kAlwaysSeconds = 300;
constexpr double kNeverSeconds = 0.5;
constexpr std::size_t kMaxPeriods = 3;

std::string rounded(double value) {
  return formatted("{:.{}f}", value, value < 9.95 && std::abs(value - std::round(value)) > 0.1 ? 1 : 0);
}
std::string whole(double count, std::string_view noun) {
  return counted(static_cast<std::size_t>(std::max(1.0, std::round(count))), noun);
}

// All the episodes of one cause and subject. The culprit is the one with the most time.
Episode sum_of(const std::vector<Episode>& episodes) {
  std::map<std::string, Episode> by_culprit;
  for (const Episode& each : episodes) {
    if (const auto [sum, is_new] = by_culprit.emplace(each.culprit, each); !is_new) sum->second.merge(each);
  }
  Episode sum = by_culprit
                    .extract(std::ranges::max_element(by_culprit, {},
                                                      [](const auto& each) { return each.second.lost; }))
                    .mapped();
  for (const auto& [culprit, other] : by_culprit) sum.lost += other.lost;
  return sum;
}

std::vector<std::pair<double, double>> periods_of(const std::vector<Episode>& episodes) {
  std::vector<std::pair<double, double>> periods;
  for (const Episode& each : episodes) periods.emplace_back(each.from, each.to);
  std::ranges::sort(periods);
  // Closes the smallest gap, for as long as there are overlaps or too many.
  while (periods.size() > 1) {
    const auto gap_after = [&](std::size_t at) { return periods[at + 1].first - periods[at].second; };
    std::size_t smallest = 0;
    for (std::size_t at = 1; at + 1 < periods.size(); ++at)
      smallest = gap_after(at) < gap_after(smallest) ? at : smallest;
    if (gap_after(smallest) > 0.1 && periods.size() <= kMaxPeriods) break;
    periods[smallest].second = std::max(periods[smallest].second, periods[smallest + 1].second);
    periods.erase(periods.begin() + static_cast<std::ptrdiff_t>(smallest) + 1);
  }
  return periods;
}

std::string describe_disk(const Episode& disk, bool is_own, const std::string& culprit) {
  if (disk.subject.empty())
    return "Disk: it waited for a device that nodeward does not count. Make fewer, larger requests.";
  const std::string load = formatted("Disk: {} was {:.0f}% busy", disk.subject, disk.level);
  if (is_own)
    return formatted("{}; {:.0f} points were its own. Make fewer, larger requests, or use a faster disk.",
                     load, disk.detail);
  return formatted("{}; {:.0f} points were {}. Ask for an idler disk, with select[diskut<50].", load,
                   disk.detail, culprit.empty() ? "not traced to any job that could be seen" : culprit);
}

std::string describe_nfs(const Episode& nfs) {
  if (nfs.subject.empty()) return "NFS: it waited for a file server. Work in the local scratch directory.";
  if (nfs.level == 0) return formatted("NFS: {} did not answer. Tell the administrator.", nfs.subject);
  const bool has_slowed = nfs.detail > 0 && nfs.level > 2 * nfs.detail;
  return formatted(
      "NFS: {} took {} ms an operation{}. {}", nfs.subject, rounded(nfs.level),
      nfs.detail > 0 ? formatted(", against {} ms before", rounded(std::max(nfs.detail, 0.2))) : "",
      has_slowed ? "Tell the administrator, or work in the local scratch directory."
                 : "Make fewer, larger requests, or work in the local scratch directory.");
}

// The kind of the finding, and its message.
std::pair<std::string, std::string> describe(const Episode& sum, const Account& account,
                                             const NameOf& name_of) {
  const std::string culprit = sum.culprit_user
                                  ? formatted("job {} ({})", sum.culprit, name_of(*sum.culprit_user))
                              : sum.culprit.empty() ? ""
                                                    : "the process " + sum.culprit;
  switch (sum.cause) {
    case Cause::threads: {
      const double threads = std::max(std::round(sum.level), std::round(sum.detail) + 1);
      return {"cpu", formatted("{} shared {}. Ask for {}, or set OMP_NUM_THREADS={:.0f}.",
                               whole(threads, "busy thread"), whole(sum.detail, "CPU"),
                               whole(threads, "slot"), std::max(1.0, sum.detail))};
    }
    case Cause::neighbour:
      return {"cpu", formatted("CPU: {} ran on its cores. Ask for cores of its own, with affinity[core], or "
                               "tell the administrator.",
                               culprit.empty() ? "something else" : culprit)};
    case Cause::quota:
      return {"quota",
              formatted("CPU: a quota of {} CPUs held it back. Ask for more slots, or run fewer threads.",
                        formatted("{:.3g}", sum.level))};
    case Cause::disk:
      return {"disk", describe_disk(sum, sum.culprit_user && sum.culprit == account.job, culprit)};
    case Cause::nfs:
      return {"nfs", describe_nfs(sum)};
    case Cause::paging:
      return {"memory",
              formatted("Memory: it waited for {} a second to be read back, {}", whole(sum.level, "page"),
                        sum.detail > 0
                            ? formatted("at its limit of {:.0f} MB. Ask for more memory.", sum.detail)
                            : "because memory was short. Reserve what it needs, with rusage[mem=...].")};
    case Cause::numa:
      return {"numa", formatted("NUMA: {:.0f}% of its memory was on nodes far from its threads. Bind it, "
                                "with affinity[core:membind=localprefer].",
                                sum.level)};
    case Cause::suspended:
      return {"suspended",
              "It was suspended. `bhist -l` tells by whom; a queue that is not preempted avoids that."};
    case Cause::asleep:
      return {"asleep",
              "It was asleep, with no work to do. Look for a sleep, or for a wait for a licence, a lock, a "
              "GPU or another host."};
    case Cause::health:
      return {"health", formatted("Health: the check `{}` found {}. Tell the administrator.", sum.subject,
                                  sum.culprit)};
    default:
      return {"other",
              "It was blocked in the kernel, on neither a disk nor NFS. Look at other file systems, such as "
              "Lustre, GPFS or FUSE, and at devices."};
  }
}

bool is_worth_a_line(const Episode& sum, double seen) {
  if (sum.cause == Cause::health) return true;
  const double least_share = sum.cause == Cause::asleep ? kLeastShareAsleep : kLeastShare;
  return sum.lost >= kNeverSeconds &&
         (sum.lost >= least_share * seen || (sum.lost >= kAlwaysSeconds && sum.lost >= seen / 100));
}

std::optional<Finding> find_unused_slots(const Account& account) {
  constexpr double kLeastSeconds = 3;
  double most = 0;
  for (const Times& slice : account.slices) {
    if (slice.seen >= account.slice_seconds / 2) most = std::max(most, slice.all_work() / slice.seen);
  }
  const double needed = std::max(1.0, std::ceil(most - 0.2));
  const double seen = account.total().seen;
  if (needed > 0.75 * account.slots || seen < kLeastSeconds || seen < account.seconds / 2)
    return std::nullopt;
  return Finding{"slots",
                 "",
                 100 * (1 - needed / account.slots),
                 {{0, account.seconds}},
                 formatted("Slots: it never kept more than {:.0f} of its {} slots busy. Ask for {}, or let "
                           "it run more threads.",
                           needed, account.slots, whole(needed, "slot"))};
}

std::vector<std::string> list_unseen(const Account& account) {
  std::vector<std::string> sentences;
  if (const double missed = account.seconds - account.total().seen;
      missed >= 1 && missed >= account.seconds / 100)
    sentences.push_back(
        formatted("{} of its life, in which nodewardd was not running", duration_text(missed)));
  for (const auto& [word, sentence] :
       {std::pair{kUnseenCpuWaits, "waits for a CPU, because this kernel does not count them"},
        {kUnseenBlockers, "what blocked some threads, which counts as other"},
        {kUnseenStates, "what it waited for, because it had ended by the first look"},
        {kUnseenPages, "on which NUMA nodes its memory was"}}) {
    if (account.unseen.contains(word)) sentences.emplace_back(sentence);
  }
  return sentences;
}

}  // namespace

Verdict judge(const Account& account, const NameOf& name_of) {
  std::map<std::tuple<Cause, std::string, bool>, std::vector<Episode>> groups;
  for (const Episode& each : account.episodes)
    groups[{each.cause, each.subject, each.cause == Cause::nfs && each.level == 0}].push_back(each);
  const double seen = std::max(account.total().seen, 1e-3);
  // What has cost no known time is ranked by a guess, and comes after equal losses.
  std::vector<std::pair<double, Finding>> ranked;
  for (const auto& [key, episodes] : groups) {
    const Episode sum = sum_of(episodes);
    if (!is_worth_a_line(sum, seen)) continue;
    auto [kind, message] = describe(sum, account, name_of);
    const double percent = std::min(100.0, 100 * sum.lost / seen);
    const double weight = sum.cause == Cause::numa ? sum.level / 400 : sum.cause == Cause::health ? 0.1 : 1;
    ranked.emplace_back(weight * percent,
                        Finding{std::move(kind), sum.cause == Cause::neighbour ? sum.culprit : sum.subject,
                                percent, periods_of(episodes), std::move(message)});
  }
  if (const auto slots = find_unused_slots(account)) ranked.emplace_back(slots->percent / 10, *slots);
  std::ranges::stable_sort(ranked, std::greater{}, &std::pair<double, Finding>::first);
  Verdict verdict{.unseen = list_unseen(account)};
  for (auto& [rank, finding] : ranked) verdict.findings.push_back(std::move(finding));
  return verdict;
}

std::string duration_text(double seconds) {
  if (seconds < 119.5) return formatted("{:.{}f} s", seconds, seconds < 1 ? 2 : seconds < 10 ? 1 : 0);
  const long minutes = std::lround(seconds / 60);
  return minutes < 60 ? formatted("{} min", minutes) : formatted("{} h {} min", minutes / 60, minutes % 60);
}

}  // namespace nodeward::accounts
