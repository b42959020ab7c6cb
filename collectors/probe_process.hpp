// A child process that answers some questions in turn, and then waits for those of the next pass.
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
  using Answer = std::function<std::string(std::string_view question)>;

  // It begins its first pass at once. Each question is a line that is not empty.
  static Result<std::unique_ptr<ProbeProcess>> start(std::string_view questions, const Answer& answer);
  // What the children have used up to the end of their last pass, whether or not they are still there.
  static Duration cpu_time_of_all();
  ProbeProcess() = default;
  ProbeProcess(const ProbeProcess&) = delete;
  ProbeProcess& operator=(const ProbeProcess&) = delete;
  ~ProbeProcess();

  // False if it cannot take them, as when somebody has killed it.
  bool start_pass(const std::string& questions);
  // It exits after the probe that it is in. Returns that probe's position, or their count if it had finished.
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
  struct Shared {
    std::atomic<std::size_t> position;
    std::atomic<std::int64_t> cpu_nanoseconds;
  };

  [[noreturn]] void serve(int socket, std::string_view questions, const Answer& answer);
  bool read_some(TimePoint limit);

  pid_t pid_ = -1;
  Fd socket_;
  Shared* shared_ = nullptr;
  Duration counted_cpu_time_{};
  bool is_passing_ = true;
  std::string unread_;
  std::map<std::size_t, std::string> answers_;  // those that are not empty
};

}  // namespace nodeward::collectors
