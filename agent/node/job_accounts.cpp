#include "agent/node/job_accounts.hpp"

#include <unistd.h>

#include "agent/base/files.hpp"
#include "agent/base/random_number.hpp"
#include "agent/node/log.hpp"
#include "collectors/accounts/refresh.hpp"

namespace nodeward::node {
namespace {

using namespace std::chrono_literals;

// With the longest usual pause, a crash loses less than a minute.
constexpr double kSecondsBetweenWrites = 30;
// Anything shorter may be the hook that asks for the job's account, and must not pass for its latest run.
constexpr double kShortestRunSeconds = 1;
constexpr Duration kBetweenExpiries = 1h;

}  // namespace

Duration pause_after(Duration cost) {
  return std::max({Duration{2s}, std::min<Duration>(cost * 667, 15s), cost * 125});
}

JobAccounts::JobAccounts(const std::string& directory, const settings::CollectorSettings& settings,
                         const std::string& host, std::optional<uid_t> only_user, Faults faults)
    : store_(directory),
      faults_(std::move(faults)),
      accountant_(
          settings,
          {.host = host, .only_user = only_user, .find_earlier = [this](const std::string& job, uid_t user) {
             std::vector<accounts::Account> found = store_.find({user, job, 1}, log_rarely);
             return !found.empty() && found.front().job == job ? std::optional{std::move(found.front())}
                                                               : std::nullopt;
           }}) {
  store_.set_administrators(settings.administrators);
  listen();
}

JobAccounts::~JobAccounts() {
  save_running([](const accounts::Account& /*any*/) { return true; });
  if (socket_) ::unlink(formatted("{}/{}", store_.directory(), accounts::kRefreshSocket).c_str());
}

void JobAccounts::change_settings(const settings::CollectorSettings& settings) {
  accountant_.change_settings(settings);
  store_.set_administrators(settings.administrators);
}

void JobAccounts::look_for_jobs() {
  const TimePoint now = Clock::now();
  if (now >= next_expiry_) {
    next_expiry_ = now + kBetweenExpiries;
    store_.expire();
  }
  if (accountant_.running().empty() && now >= last_sample_ + pause() &&
      lookout_.sees_a_sign(accountant_.table(), now))
    sample();
}

void JobAccounts::sample() {
  for (const accounts::Account& ended : accountant_.sample(faults_())) {
    save(ended);
    saved_.erase({ended.job, ended.started_ms});
  }
  last_sample_ = Clock::now();
  if (!accountant_.running().empty()) lookout_.forget_pids();
  save_running([&](const accounts::Account& account) {
    const auto saved = saved_.find({account.job, account.started_ms});
    return saved == saved_.end() || account.seconds - saved->second >= kSecondsBetweenWrites;
  });
  add_disk_uses();
  // Not quite evenly, or a job that works in a steady rhythm could always be seen in the same phase.
  timer_.set_time(accountant_.running().empty()
                      ? TimePoint::max()
                      : last_sample_ + pause() + pause() * static_cast<int>(random_number() % 100) / 500);
}

void JobAccounts::save(const accounts::Account& account) {
  if (account.seconds < kShortestRunSeconds) return;
  saved_[{account.job, account.started_ms}] = account.seconds;
  if (const Result<> saved = store_.save(account); !saved) log_rarely(saved.error().message);
}

void JobAccounts::save_running(const std::function<bool(const accounts::Account&)>& is_wanted) {
  for (const accounts::Account* account : accountant_.running()) {
    const auto saved = saved_.find({account->job, account->started_ms});
    if ((saved == saved_.end() || saved->second < account->seconds) && is_wanted(*account)) save(*account);
  }
}

void JobAccounts::add_disk_uses() {
  const Duration elapsed = accountant_.monitor().elapsed();
  disk_uses_time_ += elapsed;
  const double weight = to_seconds(elapsed) / to_seconds(disk_uses_time_);
  jobs::DiskUses means = sum_up(accountant_.shares().disks, accountant_.disks(), accountant_.table());
  for (auto& [job, use] : means) {
    for (const auto figure : {&jobs::DiskUse::disk_busy_percent, &jobs::DiskUse::ssd_busy_percent,
                              &jobs::DiskUse::mb_per_second}) {
      const std::optional<double> before = disk_uses_[job].*figure;
      if (before) use.*figure = *before + weight * ((use.*figure).value_or(*before) - *before);
    }
  }
  disk_uses_ = std::move(means);
}

jobs::DiskUses JobAccounts::take_disk_uses() {
  disk_uses_time_ = {};
  return disk_uses_;
}

void JobAccounts::listen() {
  Result<Fd> socket = accounts::listen_for_refreshes(store_.directory());
  if (!socket) return log_rarely(socket.error().message);
  socket_ = std::move(*socket);
  requests_ = Source::watch(socket_.get(), EPOLLIN, [this] { answer_requests(); });
}

// Any user may ask, so the requests are taken only as often as the samples stay cheap.
void JobAccounts::answer_requests() {
  const TimePoint earliest = last_sample_ + std::max<Duration>(200ms, 100 * accountant_.cost());
  if (Clock::now() < earliest) {
    requests_.set_events(0);
    return requests_pause_.set_time(earliest);
  }
  sample();
  accounts::answer_refreshes(socket_, [&](const std::string& job) {
    save_running(
        [&](const accounts::Account& account) { return job.empty() || jobs::is_job(account.job, job); });
  });
}

}  // namespace nodeward::node
