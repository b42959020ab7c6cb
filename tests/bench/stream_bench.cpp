// Replays seeded job streams through the dispatcher's core, on a simulated cluster, under each cu[] policy.
// Prints a line for each: policy, units a job, % of task pairs across units, mean wait in s, % of slots in
// use.
#include <cmath>
#include <random>

#include "agent/base/clock.hpp"
#include "agent/base/files.hpp"
#include "agent/batch/dispatcher/admission.hpp"
#include "agent/batch/dispatcher/events.hpp"
#include "agent/batch/dispatcher/scheduling.hpp"
#include "agent/batch/placement/spread.hpp"
#include "agent/lsf/config/load.hpp"

namespace nodeward::dispatcher {
namespace {

constexpr int kHosts = 1000;
constexpr int kHostsInAUnit = 20;
constexpr int kSlotsOfAHost = 32;
constexpr int kJobs = 3000;
constexpr int kWarmUpJobs = 500;
constexpr double kMeanSeconds = 3600;
constexpr double kOfferedLoad = 0.9;

struct Totals {
  double jobs = 0;
  double units = 0;
  double pairs = 0;
  double crossing_pairs = 0;
  double wait_seconds = 0;
  double used_slot_seconds = 0;
  double seconds = 0;
};

class Replay {
 public:
  Replay(const config::Cluster& cluster, unsigned seed, Totals& totals)
      : core_({"h1"}, cluster, {}, {Time{std::chrono::hours{500'000}}}), chance_(seed), totals_(totals) {
    for (const std::string& name : cluster.hosts) on_host_joined(core_, {.host = name});
  }

  // Sizes are log-uniform from 1 to 2,048 slots; run times and the gaps between jobs are exponential.
  Result<> run(const std::string& requirement) {
    const double mean_slots = 2047 / std::log(2048.0);
    const double gap_seconds = mean_slots * kMeanSeconds / (kOfferedLoad * kHosts * kSlotsOfAHost);
    Time arrival = core_.now.time;
    for (int job = 0; job < kJobs; ++job) {
      is_measuring_ = job >= kWarmUpJobs;
      arrival += exponential(gap_seconds);
      run_until(arrival);
      pass_time(arrival);
      const auto slots = static_cast<int>(std::lround(std::pow(2048.0, uniform())));
      run_times_.push_back(exponential(kMeanSeconds));
      const protocol::JobSpec spec{
          .requirements = {requirement}, .min_slots = slots, .max_slots = slots, .submit_directory = "/"};
      admit(core_, NW_TRY(prepare(core_, {}, spec)));
      dispatch();
    }
    is_measuring_ = false;
    run_until(Time::max());
    if (core_.jobs.pending_count() > 0) return fail("{} jobs never started", core_.jobs.pending_count());
    return Ok{};
  }

 private:
  double uniform() { return (static_cast<double>(chance_()) + 0.5) / 4294967296.0; }
  Time::duration exponential(double mean_seconds) {
    return Time::duration{std::lround(-1000 * mean_seconds * std::log(uniform()))};
  }

  void pass_time(Time time) {
    const double seconds = is_measuring_ ? to_seconds(time - core_.now.time) : 0;
    totals_.seconds += seconds;
    totals_.used_slot_seconds += seconds * used_slots_;
    core_.now.time = time;
  }

  void run_until(Time time) {
    while (!ends_.empty() && ends_.begin()->first <= time) {
      const auto ended = ends_.extract(ends_.begin());
      const protocol::Start& start = ended.mapped();
      pass_time(ended.key());
      used_slots_ -= start.submission.spec.min_slots;
      on_run_report(core_, start.host, {.run = start.control.run, .end = protocol::RunEnd{.exit_code = 0}});
      dispatch();
    }
  }

  void dispatch() {
    schedule(core_);
    core_.mark_saved();
    for (AgentMessage& order : std::exchange(core_.outbox, {})) {
      auto* const start = std::get_if<protocol::Start>(&order.message);
      if (start == nullptr) continue;
      const protocol::Submission& job = start->submission;
      used_slots_ += job.spec.min_slots;
      if (job.number > kWarmUpJobs) count(*start);
      ends_.emplace(core_.now.time + run_times_.at(static_cast<std::size_t>(job.number - 1)), *start);
    }
  }

  void count(const protocol::Start& start) {
    std::vector<placement::HostShare> shares;
    for (const protocol::Share& share : start.shares)
      shares.push_back({core_.hosts.find(share.host).value_or(0), share.slots});
    const placement::Spread spread = spread_of(core_.hosts.live, shares, 0);
    ++totals_.jobs;
    totals_.units += spread.units;
    totals_.pairs += static_cast<double>(spread.pairs);
    totals_.crossing_pairs += static_cast<double>(spread.crossing_pairs);
    totals_.wait_seconds += to_seconds(core_.now.time - start.submission.time);
  }

  Core core_;
  std::mt19937 chance_;
  Totals& totals_;
  std::vector<Time::duration> run_times_;
  std::multimap<Time, protocol::Start> ends_;
  int used_slots_ = 0;
  bool is_measuring_ = false;
};

Result<> replay_all(const std::string& directory) {
  std::string hosts =
      formatted("Begin Host\nHOST_NAME MXJ\nh[1-{}] {}\nEnd Host\nBegin ComputeUnit\nNAME MEMBER TYPE\n",
                kHosts, kSlotsOfAHost);
  for (int first = 1; first <= kHosts; first += kHostsInAUnit)
    hosts += formatted("u{} (h[{}-{}]) enclosure\n", first, first, first + kHostsInAUnit - 1);
  NW_TRY(write_file(directory + "/lsb.hosts", hosts + "End ComputeUnit\n", 0644));
  const config::Cluster cluster = NW_TRY(config::load_cluster(directory, [](std::string_view) {}));
  for (const char* policy : {"pref=config", "pref=minavail", "pref=maxavail", "balance", "pref=compact"}) {
    Totals sum;
    for (const unsigned seed : {1U, 2U, 3U})
      NW_TRY(Replay{cluster, seed, sum}.run(formatted("cu[{}]", policy)));
    NW_TRY(print(formatted("{} {} {} {} {}\n", policy, sum.units / sum.jobs,
                           100 * sum.crossing_pairs / sum.pairs, sum.wait_seconds / sum.jobs,
                           100 * sum.used_slot_seconds / (sum.seconds * kHosts * kSlotsOfAHost))));
  }
  return Ok{};
}

}  // namespace
}  // namespace nodeward::dispatcher

int main(int argc, char** argv) {
  using namespace nodeward;
  const Result<> outcome =
      argc == 2 ? dispatcher::replay_all(argv[1]) : fail("usage: stream_bench EMPTY_DIRECTORY");
  if (!outcome) complain("stream_bench", outcome.error().message);
  return outcome ? 0 : 1;
}
