#include "agent/batch/lsf_commands/tasks.hpp"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "agent/base/fd.hpp"
#include "agent/base/random_number.hpp"
#include "agent/batch/net/client.hpp"

namespace nodeward::lsf_commands {
namespace {

// Each request says all that the agent needs, so tasks outlast a broken link or a restarted daemon.
constexpr Duration kTimeToReturn = std::chrono::minutes{10};
constexpr Duration kShortestPause = std::chrono::milliseconds{2};
constexpr Duration kLongestPause = std::chrono::milliseconds{500};

class TaskGroup {
 public:
  explicit TaskGroup(const Environment& environment) : environment_(environment) {
    ::sigemptyset(&interruptions_);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) ::sigaddset(&interruptions_, signal);
    ::sigprocmask(SIG_BLOCK, &interruptions_, nullptr);
  }
  TaskGroup(const TaskGroup&) = delete;
  TaskGroup& operator=(const TaskGroup&) = delete;
  ~TaskGroup() {
    for (const RemoteTask& task : running_) release(task.next);
  }

  Result<> start(const protocol::StartTask& request) {
    running_.push_back({{request.task}, Clock::now(), request.has_input});
    NW_TRY(net::ask_patiently<protocol::TaskOutput>(environment_, request, kTimeToReturn, &interruptions_));
    return Ok{};
  }

  // An interruption is passed on, and the tasks get time to end. bkill sends two signals, so only a third
  // ends the tasks at once.
  Result<int> follow() {
    for (Duration pause = kShortestPause; !running_.empty(); pause = std::min(2 * pause, kLongestPause)) {
      for (RemoteTask& task : running_) {
        if (NW_TRY(read(task).within(task.next.task.host))) pause = kShortestPause / 2;
      }
      std::erase_if(running_, [](const RemoteTask& task) { return task.has_ended; });
      const timespec interval = to_timespec(running_.empty() ? Duration{} : pause);
      if (const int signal = ::sigtimedwait(&interruptions_, nullptr, &interval); signal > 0) {
        if (signal == SIGPIPE || ++interruptions_seen_ > 2) return 128 + signal;
        for (RemoteTask& task : running_) task.next.interrupts = true;
        status_ = 128 + signal;
      }
    }
    return status_;
  }

 private:
  struct RemoteTask {
    protocol::ReadTask next;
    TimePoint last_reached;
    bool has_input = false;
    bool has_ended = false;
  };

  // Reads more of our stdin, if the task has taken all so far and there is some.
  static void offer_input(protocol::ReadTask& request) {
    constexpr std::size_t kPieceBytes = 65536;
    pollfd input{STDIN_FILENO, POLLIN, 0};
    if (!request.input.empty() || request.ends_input || ::poll(&input, 1, 0) <= 0) return;
    request.input.resize(kPieceBytes);
    const ssize_t size = ::read(STDIN_FILENO, request.input.data(), kPieceBytes);
    request.ends_input = size == 0 || (size < 0 && errno != EAGAIN);
    request.input.resize(static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  }

  // True if there was news.
  Result<bool> read(RemoteTask& task) {
    if (task.has_input) offer_input(task.next);
    const auto news = net::ask<protocol::TaskOutput>(environment_, task.next);
    if (!news && net::may_pass(news.error()) && Clock::now() < task.last_reached + kTimeToReturn)
      return false;
    if (!news) return news.error();
    task.last_reached = Clock::now();
    NW_TRY(print(news->output));
    static_cast<void>(write_all(STDERR_FILENO, news->errors));
    task.next.output_offset += news->output.size();
    task.next.errors_offset += news->errors.size();
    const std::uint64_t taken = task.has_input ? news->input_bytes - task.next.input_offset : 0;
    task.next.input.erase(0, taken);
    task.next.input_offset += taken;
    task.has_ended = news->exit_code.has_value();
    if (status_ == 0) status_ = news->exit_code.value_or(0);
    if (task.has_ended) release(task.next);
    return task.has_ended || taken > 0 || !news->output.empty() || !news->errors.empty();
  }

  // A task that this fails to release is released when the job ends.
  void release(protocol::ReadTask task) const {
    task.releases = true;
    static_cast<void>(net::exchange(environment_, task));
  }

  const Environment& environment_;
  sigset_t interruptions_{};
  int interruptions_seen_ = 0;
  std::vector<RemoteTask> running_;
  int status_ = 0;
};

}  // namespace

Result<int> run_tasks(const protocol::JobId& job, const std::vector<std::string>& hosts,
                      const TaskCommand& command, const Environment& environment) {
  const mode_t mask = ::umask(0);
  ::umask(mask);
  TaskGroup group{environment};
  std::map<std::string, std::size_t> ranks;
  for (std::size_t at = 0; at < hosts.size(); ++at) {
    Environment its = environment;
    its.set("LSF_PM_TASKID", std::to_string(at + 1));
    protocol::StartTask request{
        .task = {job, hosts[at], random_number()},
        .payload = {.text = command.text, .environment = its.entries(), .umask = mask},
        .directory = command.directory,
        .has_input = command.takes_stdin};
    if (std::ranges::count(hosts, hosts[at]) > 1) request.rank = ranks[hosts[at]]++;
    NW_TRY(group.start(request));
  }
  return group.follow();
}

}  // namespace nodeward::lsf_commands
