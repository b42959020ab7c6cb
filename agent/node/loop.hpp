// The daemon's one event loop, sd-event. A callback may destroy the Source that called it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "agent/base/clock.hpp"
#include "agent/base/result.hpp"

struct sd_event_source;

namespace nodeward::node {

// Runs this thread's loop, and feeds systemd's watchdog, until stop_loop() gives the exit status.
Result<int> run_loop();
void stop_loop(int status);

class Source {
 public:
  using Callback = std::function<void()>;

  Source() = default;
  // `events` are epoll's. An error or a hang-up always calls back.
  static Source watch(int fd, std::uint32_t events, Callback callback);
  // Does nothing until it is set.
  static Source timer(Callback callback);
  static Source signal(int number, Callback callback);
  // Runs `work` in a thread of its own, and then calls back once. It is for calls that may hang, such as
  // those to a name service. The work may outlive the source, so it must own all that it uses.
  static Result<Source> background(Callback work, Callback callback);

  void set_events(std::uint32_t events);
  // TimePoint::max() turns it off.
  void set_time(TimePoint time);
  void set_delay(Duration delay) { set_time(Clock::now() + delay); }
  // Makes a timer run right after the events that are already waiting.
  void trigger();

 private:
  struct DisableAndUnref {
    void operator()(sd_event_source* source) const;
  };

  template <typename Add>
  Source(Callback callback, Add add);

  std::unique_ptr<Callback> callback_;
  std::unique_ptr<sd_event_source, DisableAndUnref> source_;
};

}  // namespace nodeward::node
