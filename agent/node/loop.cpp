#include "agent/node/loop.hpp"

#include <sys/eventfd.h>
#include <systemd/sd-event.h>

#include <csignal>
#include <cstdlib>
#include <system_error>
#include <thread>

#include "agent/base/fd.hpp"

namespace nodeward::node {
namespace {

// These calls fail only when memory or descriptors run out. The daemon then exits: if it went on it would
// miss events, but a restart loses nothing.
void exit_on_failure(int status) {
  if (status >= 0) return;
  complain("nodewardd", formatted("the event loop failed: {}", std::strerror(-status)));
  std::_Exit(1);
}

sd_event* the_loop() {
  static sd_event* const loop = [] {
    sd_event* made = nullptr;
    exit_on_failure(sd_event_default(&made));
    return made;
  }();
  return loop;
}

int call(void* callback) noexcept {
  const Source::Callback copy = *static_cast<Source::Callback*>(callback);
  copy();
  return 0;
}

}  // namespace

Result<int> run_loop() {
  exit_on_failure(sd_event_set_watchdog(the_loop(), 1));
  const int status = sd_event_loop(the_loop());
  if (status < 0) return fail("the event loop failed: {}", std::strerror(-status));
  return status;
}

void stop_loop(int status) { sd_event_exit(the_loop(), status); }

void Source::DisableAndUnref::operator()(sd_event_source* source) const {
  sd_event_source_set_enabled(source, SD_EVENT_OFF);
  sd_event_source_unref(source);
}

template <typename Add>
Source::Source(Callback callback, Add add) : callback_(std::make_unique<Callback>(std::move(callback))) {
  sd_event_source* source = nullptr;
  exit_on_failure(add(&source, callback_.get()));
  source_.reset(source);
}

Source Source::watch(int fd, std::uint32_t events, Callback callback) {
  const auto handler = [](sd_event_source*, int, std::uint32_t, void* data) { return call(data); };
  return {std::move(callback), [&](sd_event_source** source, void* data) {
            return sd_event_add_io(the_loop(), source, fd, events, handler, data);
          }};
}

Source Source::timer(Callback callback) {
  constexpr std::uint64_t kAccuracyUs = 1000;
  const auto handler = [](sd_event_source*, std::uint64_t, void* data) { return call(data); };
  return {std::move(callback), [&](sd_event_source** source, void* data) {
            return sd_event_add_time(the_loop(), source, CLOCK_MONOTONIC, UINT64_MAX, kAccuracyUs, handler,
                                     data);
          }};
}

Source Source::signal(int number, Callback callback) {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, number);
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  const auto handler = [](sd_event_source*, const signalfd_siginfo*, void* data) { return call(data); };
  return {std::move(callback), [&](sd_event_source** source, void* data) {
            return sd_event_add_signal(the_loop(), source, number, handler, data);
          }};
}

Result<Source> Source::background(Callback work, Callback callback) {
  const auto done = std::make_shared<Fd>(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!*done) return fail_errno("cannot start a thread");
  try {
    std::thread{[done, work = std::move(work)] {
      work();
      ::eventfd_write(done->get(), 1);
    }}.detach();
  } catch (const std::system_error& error) {
    return fail("cannot start a thread: {}", error.what());
  }
  return watch(done->get(), EPOLLIN, [done, callback = std::move(callback)] {
    if (eventfd_t count = 0; ::eventfd_read(done->get(), &count) == 0) callback();
  });
}

void Source::set_events(std::uint32_t events) {
  exit_on_failure(sd_event_source_set_io_events(source_.get(), events));
}

void Source::set_time(TimePoint time) {
  const auto microseconds = std::chrono::ceil<std::chrono::microseconds>(time.time_since_epoch()).count();
  const bool is_off = time == TimePoint::max();
  if (!is_off)
    exit_on_failure(
        sd_event_source_set_time(source_.get(), static_cast<std::uint64_t>(std::max(0L, microseconds))));
  exit_on_failure(sd_event_source_set_enabled(source_.get(), is_off ? SD_EVENT_OFF : SD_EVENT_ONESHOT));
}

void Source::trigger() {
  // A timer that is already due is left alone. Setting it again would delay it behind other events, perhaps
  // for ever.
  int state = SD_EVENT_OFF;
  std::uint64_t due = UINT64_MAX;
  sd_event_source_get_enabled(source_.get(), &state);
  sd_event_source_get_time(source_.get(), &due);
  if (state == SD_EVENT_OFF || due != 0) set_time(TimePoint{});
}

}  // namespace nodeward::node
