#include "agent/batch/service/acceptor.hpp"

#include <sys/epoll.h>

#include "agent/batch/net/sockets.hpp"
#include "agent/node/log.hpp"

namespace nodeward::service {

Acceptor::Acceptor(Fd listener, std::function<void(Fd, const std::string&)> on_connection)
    : listener_(std::move(listener)), pause_(node::Source::timer([this] { watch_.set_events(EPOLLIN); })) {
  watch_ = node::Source::watch(listener_.get(), EPOLLIN, [this, take = std::move(on_connection)] {
    // Many at once, because the loop may do a step of long work before it comes here again.
    constexpr int kMaxAtOnce = 64;
    auto accepted = net::accept_from(listener_.get());
    for (int count = 1; accepted; ++count) {
      take(std::move(accepted->first), accepted->second);
      if (count == kMaxAtOnce) return;
      accepted = net::accept_from(listener_.get());
    }
    if (accepted.error().code == EAGAIN || accepted.error().code == ECONNABORTED) return;
    // For example, we are out of descriptors. The connection is still waiting, so without a pause the loop
    // would spin.
    node::log_rarely(accepted.error().message);
    watch_.set_events(0);
    pause_.set_delay(std::chrono::milliseconds{100});
  });
}

}  // namespace nodeward::service
