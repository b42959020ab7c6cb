#include "elim/settings_watch.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <set>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "elim/indices.hpp"

namespace nodeward::elim {
namespace {

// These are multiples of the health checks' period, so that one wake-up serves both.
constexpr Duration kUntilFirstLook = std::chrono::seconds{4};
constexpr Duration kBetweenLooks = std::chrono::seconds{12};
constexpr Duration kLongestHang = std::chrono::seconds{8};
// A file must stay the same for this long, because somebody may still be writing it.
constexpr Duration kSettlingTime = std::chrono::seconds{1};
constexpr Duration kSlowLook = 3 * kSettlingTime;
constexpr Duration kWaitForLook = std::chrono::milliseconds{10};
constexpr Duration kBetweenAnswers = std::chrono::milliseconds{300};

// It opens the file, because only then must NFS ask its server.
std::string stamp_of(const std::string& path) {
  const Fd file{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat status {};
  if (!file || ::fstat(file.get(), &status) != 0) return formatted("{};", errno);
  return formatted("{} {} {}.{};", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                   status.st_ctim.tv_nsec);
}

}  // namespace

SettingsWatch::SettingsWatch(settings::NodewardConf config, std::optional<std::string> named,
                             Environment environment, std::string host, Warn log, TimePoint now)
    : config_(std::move(config)),
      named_(std::move(named)),
      environment_(std::move(environment)),
      host_(std::move(host)),
      log_(std::move(log)),
      latest_(config_.files),
      prober_(kSlowLook, collectors::Prober::Child::stays),
      next_pass_(now + kUntilFirstLook),
      deadline_(next_pass_) {}

// Empty if nothing has changed. The usual look costs a few calls, and reads nothing.
std::string SettingsWatch::look_in_child() {
  std::set<std::string> paths;
  std::ranges::move(latest_.all_paths(), std::inserter(paths, paths.end()));
  // A new file shows in its directory's stamp, and NFS then forgets which names that had.
  std::set<std::string> directories;
  if (!named_) directories = {syntax::kOwnDirectory, site_.env_directory()};
  for (const std::string& path : paths) directories.insert(directory_name(path));
  const auto stamps_of = [](const std::set<std::string>& all) {
    std::string stamps;
    for (const std::string& path : all) stamps += stamp_of(path);
    return stamps;
  };
  std::string stamps = stamps_of(directories);
  stamps += stamps_of(paths);
  if (std::exchange(stamps_, stamps) == stamps) return "";

  settings::ConfFiles files = settings::ConfFiles::read(named_, site_);
  for (settings::ConfFiles before = latest_; files != before;) {
    const timespec pause = to_timespec(kSettlingTime);
    ::nanosleep(&pause, nullptr);
    before = std::exchange(files, settings::ConfFiles::read(named_, site_));
  }
  // With its directory, a file has not been removed but unmounted.
  for (const std::string& path : latest_.paths()) {
    const std::string directory = directory_name(path);
    if (!contains(files.paths(), path) && directory != syntax::kOwnDirectory &&
        list_directory(directory).empty())
      return "!" + printable(directory) + " is empty, or cannot be read";
  }
  return "=" + files.encoded();
}

bool SettingsWatch::advance(TimePoint now) {
  const bool starts = !prober_.is_passing() && now >= next_pass_;
  if (starts) {
    // A new child, which knows what we now know.
    if (!std::exchange(is_planned_, true)) {
      answered_ = now - Duration{1};
      prober_.set_probes(
          {{"settings " + named_.value_or(site_.env_directory()), [this] { return look_in_child(); }}});
    }
    prober_.start_pass(now);
    next_pass_ = now + kBetweenLooks;
  }
  prober_.follow(starts ? kWaitForLook : Duration{});
  deadline_ = prober_.is_passing() ? now + kBetweenAnswers : next_pass_;
  if (!is_planned_) return false;
  const collectors::Prober::Outcome& outcome = prober_.outcome(0);
  if (outcome.stuck_since) {
    if (now - *outcome.stuck_since >= kLongestHang)
      return reject("nodeward.conf cannot be read, because its mount hangs");
    deadline_ = now + kSettlingTime;
  }
  if (!outcome.answer || outcome.answer->empty() || outcome.asked <= answered_) return false;
  answered_ = outcome.asked;
  if (outcome.answer->starts_with('!')) return reject(outcome.answer->substr(1));
  return take(settings::ConfFiles::decode(std::string_view{*outcome.answer}.substr(1)));
}

bool SettingsWatch::read_now() { return take(settings::ConfFiles::read(named_, site_)); }

bool SettingsWatch::take(settings::ConfFiles files) {
  if (files == latest_ && rejection_.empty()) return false;
  is_planned_ &= files == latest_;
  latest_ = std::move(files);
  // Where the program has started with a damaged file, there is no good one to keep.
  const std::string damage = latest_.find_damage(config_.files);
  if (!damage.empty() && config_.files.find_damage({}).empty()) return reject(damage);
  rejection_.clear();
  const std::vector<uid_t> administrators = config_.collecting.administrators;
  config_ = settings::parse_nodeward_conf(latest_, {settings::Scope::node, host_, vocabulary()});
  config_.collecting.administrators = administrators;
  log_(formatted("took up the changed settings (elimconf {})", config_.collecting.mark.number()));
  for (const std::string& mistake : config_.mistakes) log_(mistake);
  return true;
}

bool SettingsWatch::reject(const std::string& why) {
  if (std::exchange(rejection_, why) != why) log_(why + "; the last good settings stay in force");
  return !std::exchange(config_.collecting.mark.has_mistakes, true);
}

}  // namespace nodeward::elim
