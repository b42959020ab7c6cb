#include "elim/sibling.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "agent/base/child.hpp"
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/base/trust.hpp"

namespace nodeward::elim {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFirstBackOff = 1s;
constexpr Duration kLongestBackOff = 90s;  // a LIM's own pace; a run this long counts as healthy
constexpr Duration kExitAfterClosing = 200ms;
constexpr Duration kShortestPause = 50ms;  // lines that come closer together are one report
constexpr Duration kShortestSilence = 15s;
constexpr int kPausesMissed = 3;
constexpr Duration kFloodWindow = 1s;
constexpr std::size_t kMaxBytesPerWindow = std::size_t{64} * 1024;
constexpr std::size_t kMaxNames = 1024;

}  // namespace

bool Sibling::advance(TimePoint now) {
  if (pid_ < 0 && now >= restart_at_) {
    if (const Result<> started = start(now); !started) {
      warn("not started: " + started.error().message);
      schedule_restart(now);
    }
  }
  if (descriptor(now) >= 0) read_output(now);
  if (pid_ >= 0 && (now >= give_up_at_ || !is_running())) on_ended(now);
  if (now >= silent_at_) {
    warn(formatted("silent for longer than {}; its values are withdrawn",
                   rules_.silence_limit ? "SILENCE_LIMIT" : "three of its usual pauses"));
    withdraw_values();
  }
  return std::exchange(changed_, false);
}

TimePoint Sibling::deadline(TimePoint now) const {
  if (pid_ < 0) return restart_at_;
  return std::min({silent_at_, give_up_at_, now < muted_until_ ? muted_until_ : TimePoint::max()});
}

void Sibling::ask_to_stop() const {
  if (pid_ >= 0) ::kill(-pid_, SIGTERM);
}

// Leaves an ended child unreaped, which keeps its process group's number from being reused.
bool Sibling::is_running() const {
  siginfo_t ended{};
  return pid_ >= 0 && ::waitid(P_PID, static_cast<id_t>(pid_), &ended, WEXITED | WNOHANG | WNOWAIT) == 0 &&
         ended.si_pid == 0;
}

Result<> Sibling::start(TimePoint now) {
  started_ = now;
  longest_pause_ = {};
  if (::geteuid() == 0) NW_TRY(check_only_administrators_can_change(path_, rules_.site.administrators));
  Pipe pipe = NW_TRY(make_pipe());
  ChildSpec spec{.argv = {path_},
                 .environment = rules_.environment,
                 .streams = {ChildSpec::kInherited, pipe.write_end.get(), ChildSpec::kInherited},
                 .group = ChildSpec::Group::own_group,
                 .signal_at_parents_death = SIGTERM,
                 .resets_signal_handling = true,
                 .waits_for_exec = false};
  ::sigemptyset(&spec.blocked_signals.emplace());
  pid_ = NW_TRY(start_child(spec));
  output_ = std::move(pipe.read_end);
  ::fcntl(output_.get(), F_SETFL, O_NONBLOCK);
  reader_ = {};
  return Ok{};
}

void Sibling::read_output(TimePoint now) {
  if (now - window_start_ >= kFloodWindow) std::tie(window_start_, window_bytes_) = std::pair{now, 0};
  const ReportReader::Listener listener{
      .on_report = [&](const std::vector<Pair>& pairs) { take_report(pairs, now); },
      .on_breach =
          [&](std::string_view message, ReportReader::Breach breach) {
            const bool in_report = breach != ReportReader::Breach::banner;
            // As with `echo 1 lic $empty`: the script has lost its source, and its old values are no longer
            // true.
            if (in_report) withdraw_values();
            warn(formatted("{}; {}", message,
                           in_report ? "its values are withdrawn until it reports well" : "ignored"));
          }};
  std::array<char, 4096> chunk;
  while (window_bytes_ < kMaxBytesPerWindow) {
    const ssize_t count = ::read(output_.get(), chunk.data(), chunk.size());
    if (count < 0) return;
    if (count == 0) {
      output_ = Fd{};
      give_up_at_ = now + kExitAfterClosing;
      return;
    }
    window_bytes_ += static_cast<std::size_t>(count);
    reader_.feed({chunk.data(), static_cast<std::size_t>(count)}, listener);
  }
  // The sibling's pipe now fills and blocks it, which costs neither process any CPU.
  warn("floods its output; it is read at 64 KiB a second");
  muted_until_ = window_start_ + kFloodWindow;
}

void Sibling::take_report(const std::vector<Pair>& pairs, TimePoint now) {
  for (const auto& [name, text] : pairs) {
    const bool valid =
        describe_resource(rules_.site, name).is_text ? is_valid_text(text) : is_valid_number(text);
    if (!valid) warn(formatted("{} is not a usable value of {}", quote(text), name));
    if (!values_.contains(name) && (!valid || values_.size() >= kMaxNames)) {
      if (valid) warn(formatted("reports more than {} names; the rest are ignored", kMaxNames));
      continue;
    }
    const ReportedValue value{valid ? std::optional{text} : std::nullopt, now};
    const ReportedValue before = std::exchange(values_[name], value);
    changed_ |= before.text != value.text;
    if (before.reported >= started_) longest_pause_ = std::max(longest_pause_, now - before.reported);
  }
  // One that has reported only once may have nothing more to say, and a LIM would keep its values.
  if (rules_.silence_limit || longest_pause_ >= kShortestPause)
    silent_at_ =
        now + rules_.silence_limit.value_or(std::max(kShortestSilence, kPausesMissed * longest_pause_));
}

void Sibling::on_ended(TimePoint now) {
  const bool had_exited = !is_running();
  const int status = end_process().value_or(0);
  withdraw_values();
  if (had_exited && WIFEXITED(status) && WEXITSTATUS(status) == rules_.abort_status) {
    restart_at_ = TimePoint::max();
    return;
  }
  const std::string how = !had_exited         ? "closed its output"
                          : WIFEXITED(status) ? formatted("exited with status {}", WEXITSTATUS(status))
                                              : formatted("was killed by signal {}", WTERMSIG(status));
  warn(how + "; its values are withdrawn until it has been restarted");
  schedule_restart(now);
}

void Sibling::schedule_restart(TimePoint now) {
  back_off_ = now - started_ >= kLongestBackOff ? kFirstBackOff
                                                : std::clamp(2 * back_off_, kFirstBackOff, kLongestBackOff);
  restart_at_ = now + back_off_;
}

// Ends the whole process group, or a shell loop's `sleep` would outlive each run. Returns the wait status.
std::optional<int> Sibling::end_process() {
  const pid_t pid = std::exchange(pid_, -1);
  output_ = Fd{};
  give_up_at_ = TimePoint::max();
  if (pid < 0) return std::nullopt;
  ::kill(-pid, SIGKILL);
  // One that is stuck on a dead mount cannot be waited for, and is left behind.
  int status = 0;
  for (int tries = 0; tries < 100; ++tries) {
    if (::waitpid(pid, &status, WNOHANG) != 0) return status;
    ::usleep(1000);
  }
  return std::nullopt;
}

void Sibling::withdraw_values() {
  silent_at_ = TimePoint::max();
  for (auto& [name, value] : values_) changed_ |= std::exchange(value.text, std::nullopt).has_value();
}

void Sibling::warn(std::string_view problem) const {
  rules_.warn(formatted("{}: {}", printable(base_name(path_)), problem));
}

}  // namespace nodeward::elim
