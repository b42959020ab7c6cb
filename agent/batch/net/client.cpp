#include "agent/batch/net/client.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/batch/net/sockets.hpp"
#include "agent/batch/protocol/frame.hpp"

namespace nodeward::net {
namespace {

Result<Fd> find_agent(const Environment& environment) {
  if (const std::string chosen = environment.get(kDirectoryVariable); !chosen.empty())
    return connect_to_path(chosen + "/socket");
  if (const std::string own = users_own_directory(environment); !own.empty() && ::geteuid() != 0) {
    if (auto socket = connect_to_path(own + "/socket")) return socket;
  }
  return connect_to_path(std::string{kSharedSocket});
}

Result<std::string> receive(int socket, std::size_t size, const timeval& patience) {
  std::string bytes(size, '\0');
  for (std::size_t got = 0; got < size;) {
    const ssize_t count = ::recv(socket, &bytes[got], size - got, 0);
    if (count > 0) got += static_cast<std::size_t>(count);
    if (count > 0 || (count < 0 && errno == EINTR)) continue;
    const bool is_late = count < 0 && errno == EAGAIN;
    return Error{is_late ? formatted("nodewardd has not answered in {} s", patience.tv_sec)
                         : "nodewardd closed the connection before it answered",
                 ECONNRESET};
  }
  return bytes;
}

}  // namespace

std::string users_state_directory(const Environment& environment) {
  const std::string home = environment.get("HOME");
  std::string state = environment.get("XDG_STATE_HOME");
  if (state.empty() && !home.empty()) state = home + "/.local/state";
  return state.empty() ? "" : state + "/nodeward";
}

std::string agents_directory(const Environment& environment) {
  if (const std::string chosen = environment.get(kDirectoryVariable); !chosen.empty())
    return absolute_path(chosen);
  const std::string own = users_own_directory(environment);
  return !own.empty() && ::geteuid() != 0 && connect_to_path(own + "/socket") ? own
                                                                              : std::string{kSharedState};
}

bool is_agent_listening(const Environment& environment) { return static_cast<bool>(find_agent(environment)); }

std::string users_own_directory(const Environment& environment) {
  const std::string state = users_state_directory(environment);
  // The host's name is part of the path, because hosts often share home directories.
  return state.empty() ? "" : formatted("{}/{}", state, this_host_name());
}

Result<protocol::Reply> exchange(const Environment& environment, const protocol::Request& request,
                                 std::chrono::seconds patience) {
  const std::string frame = protocol::to_frame(request);
  if (frame.size() > protocol::kLargestRequestBytes)
    return fail("The request has {} KiB; the limit is {} KiB", frame.size() / 1024,
                protocol::kLargestRequestBytes / 1024);
  const Result<Fd> connected = find_agent(environment);
  if (!connected) {
    return Error{
        formatted("Cannot reach nodewardd at {}{}", connected.error().message,
                  connected.error().code == EACCES ? "" : "; start it, or set NODEWARD_DIR to its --dir"),
        EAGAIN};
  }
  const int socket = connected->get();
  // The request holds the caller's environment, so it goes to nobody else.
  if (const uid_t server = NW_TRY(peer_of(socket)).uid; server != 0 && server != ::geteuid())
    return fail("That nodewardd is run by uid {}, and serves only that user", server);
  const timeval limit{.tv_sec = patience.count()};
  ::setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
  if (!std::holds_alternative<protocol::AwaitJob>(request))
    ::setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
  // If this fails the agent has hung up, and its reason may be waiting to be read.
  for (std::string_view rest = frame; !rest.empty();) {
    const ssize_t count = ::send(socket, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) break;
    rest.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  }
  const std::size_t size = protocol::body_size(NW_TRY(receive(socket, protocol::kLengthBytes, limit)));
  if (size > protocol::kLargestMessageBytes) return fail("nodewardd's reply is too large");
  protocol::Reply reply = NW_TRY(protocol::from_frame<protocol::Reply>(NW_TRY(receive(socket, size, limit)))
                                     .within("nodewardd's reply"));
  if (const auto* refusal = std::get_if<protocol::Refusal>(&reply))
    return Error{refusal->reason, refusal->may_have_worked ? ECONNRESET : refusal->may_pass ? EAGAIN : 0};
  return reply;
}

Result<protocol::Reply> exchange_patiently(const Environment& environment, const protocol::Request& request,
                                           Duration patience, const sigset_t* interruptions) {
  constexpr timespec kPause{.tv_nsec = 200'000'000};
  sigset_t none;
  ::sigemptyset(&none);
  Result<protocol::Reply> reply = exchange(environment, request);
  for (TimePoint limit = Clock::now() + patience; !reply && Clock::now() < limit;) {
    if (!may_pass(reply.error())) break;
    if (::sigtimedwait(interruptions != nullptr ? interruptions : &none, nullptr, &kPause) > 0)
      return fail("interrupted");
    const TimePoint asked = Clock::now();
    reply = exchange(environment, request);
    limit += Clock::now() - asked;  // time spent waiting for a job to end does not use up the patience
  }
  return reply;
}

Result<> for_each_job(const Environment& environment, protocol::ListJobs request,
                      const std::function<void(const protocol::JobView&)>& visit) {
  while (true) {
    protocol::JobList page = NW_TRY(ask<protocol::JobList>(environment, request));
    for (std::size_t at = 0; at < page.jobs.size(); ++at) {
      protocol::JobView& view = page.jobs[at];
      if (at > 0 && view.submission.number == 0) view.submission = std::move(page.jobs[at - 1].submission);
      visit(view);
    }
    if (!page.has_more || page.jobs.empty()) return Ok{};
    request.after = page.jobs.back().job.id;
  }
}

Result<std::vector<protocol::JobView>> list_jobs(const Environment& environment,
                                                 const protocol::ListJobs& request) {
  std::vector<protocol::JobView> jobs;
  NW_TRY(for_each_job(environment, request, [&](const protocol::JobView& view) { jobs.push_back(view); }));
  return jobs;
}

}  // namespace nodeward::net
