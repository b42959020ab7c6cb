#include "elim/problem_log.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>
#include <unistd.h>

#include "agent/base/fd.hpp"
#include "agent/base/text.hpp"

namespace nodeward::elim {
namespace {

constexpr Duration kRepeatAfter = std::chrono::hours{1};
constexpr Duration kPriceOfMessage = std::chrono::minutes{1};
constexpr int kBurst = 20;

// syslog(3) would block behind a stuck log daemon.
void send_to_syslog(std::string_view program, std::string_view message) {
  const Fd socket{::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  const sockaddr_un address{.sun_family = AF_UNIX, .sun_path = "/dev/log"};
  const std::string entry =
      formatted("<{}>{}[{}]: {}", LOG_DAEMON | LOG_WARNING, program, ::getpid(), message);
  if (socket) {
    ::sendto(socket.get(), entry.data(), entry.size(), 0, reinterpret_cast<const sockaddr*>(&address),
             sizeof address);
  }
}

bool stderr_has_room() {
  pollfd output{STDERR_FILENO, POLLOUT, 0};
  return ::poll(&output, 1, 0) == 1 && output.revents == POLLOUT;
}

}  // namespace

bool RateLimit::admits(std::string_view message, TimePoint now) {
  std::erase_if(last_admitted_, [&](const auto& entry) { return now - entry.second >= kRepeatAfter; });
  if (last_admitted_.contains(message) || paid_until_ > now + (kBurst - 1) * kPriceOfMessage) return false;
  paid_until_ = std::max(paid_until_, now) + kPriceOfMessage;
  last_admitted_.emplace(message, now);
  return true;
}

void ProblemLog::report(std::string_view message, TimePoint now) {
  if (!limit_.admits(message, now)) return;
  for (const std::string_view line : split(message, '\n')) {
    send_to_syslog(program_, line);
    if (stderr_has_room()) complain(program_, line);
  }
}

}  // namespace nodeward::elim
