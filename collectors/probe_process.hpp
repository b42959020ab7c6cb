// A child process that runs some probes in turn, once for each pass that it is asked for.
//
// The two processes share a counter, so the parent knows which probe is running without a message for each.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "agent/base/fd.hpp"

namespace nodeward::collectors {

class ProbeProcess {
 public:
  // Runs in the child. The answer has no line break.
  using Run = std::function<std::string(std::size_t position)>;

  // It begins its first pass at once.
  static Result<std::unique_ptr<ProbeProcess>> start(std::size_t count, const Run& run);
  ProbeProcess() = default;
  ProbeProcess(const ProbeProcess&) = delete;
  ProbeProcess& operator=(const ProbeProcess&) = delete;
  ~ProbeProcess();

  void start_pass();
  // It exits after the probe that it is in. Returns that probe's position, or `count` if it had finished.
  std::size_t stop_after_this_probe();
  // It exits now, unless it cannot be killed.
  void ask_to_exit() const;

  // Takes in what it has written. Waits until `limit` for the end of the pass.
  void read(TimePoint limit);
  void await_exit(TimePoint limit);
  // For a probe that has ended in this pass.
  std::string take_answer(std::size_t position);

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool is_passing() const { return is_passing_; }
  [[nodiscard]] bool has_exited() const { return !socket_; }

 private:
  using Counter = std::atomic<std::size_t>;

  [[noreturn]] void serve(int socket, std::size_t count, const Run& run);
  bool read_some(TimePoint limit);

  pid_t pid_ = -1;
  Fd socket_;
  Counter* position_ = nullptr;
  bool is_passing_ = true;
  std::string unread_;
  std::map<std::size_t, std::string> answers_;  // those that are not empty
};

}  // namespace nodeward::collectors
