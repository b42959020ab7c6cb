// A command's side: find this node's agent, ask one thing, and wait for the reply.
#pragma once

#include <csignal>
#include <functional>

#include "agent/base/clock.hpp"
#include "agent/base/environment.hpp"
#include "agent/batch/protocol/requests.hpp"

namespace nodeward::net {

inline constexpr std::string_view kDirectoryVariable = "NODEWARD_DIR";
inline constexpr std::string_view kSharedSocket = "/run/nodeward/socket";
inline constexpr std::string_view kSharedState = "/var/lib/nodeward";

// An ordinary user's counterpart of kSharedState. Empty without a home.
std::string users_state_directory(const Environment& environment);
// Where an ordinary user's instance lives without --dir. Empty without a home.
std::string users_own_directory(const Environment& environment);

// Asks the instance in $NODEWARD_DIR; else the caller's own, if it runs; else the node's.
// A protocol::Refusal is an error. The code is EAGAIN where the same request may work later, and ECONNRESET
// where it was sent but no reply came.
Result<protocol::Reply> exchange(const Environment& environment, const protocol::Request& request,
                                 std::chrono::seconds patience = std::chrono::seconds{120});

// Where the agent that exchange() would ask keeps its state.
std::string agents_directory(const Environment& environment);

// Whether the agent that exchange() would ask takes connections.
bool is_agent_listening(const Environment& environment);

inline bool may_pass(const Error& error) { return error.code == EAGAIN || error.code == ECONNRESET; }

// For a request that may be repeated: asks again while a daemon or link is down, for up to `patience` in all,
// or until one of the blocked `interruptions` is pending.
Result<protocol::Reply> exchange_patiently(const Environment& environment, const protocol::Request& request,
                                           Duration patience, const sigset_t* interruptions);

template <typename Expected>
Result<Expected> expect(Result<protocol::Reply> reply) {
  if (!reply) return reply.error();
  if (auto* const expected = std::get_if<Expected>(&*reply)) return std::move(*expected);
  return fail("nodewardd gave the wrong kind of reply");
}

template <typename Expected>
Result<Expected> ask(const Environment& environment, const protocol::Request& request) {
  return expect<Expected>(exchange(environment, request));
}

template <typename Expected>
Result<Expected> ask_patiently(const Environment& environment, const protocol::Request& request,
                               Duration patience, const sigset_t* interruptions = nullptr) {
  return expect<Expected>(exchange_patiently(environment, request, patience, interruptions));
}

// Calls `visit` for each job of each page. Only one page is in memory at a time.
Result<> for_each_job(const Environment& environment, protocol::ListJobs request,
                      const std::function<void(const protocol::JobView&)>& visit);
// For a few jobs.
Result<std::vector<protocol::JobView>> list_jobs(const Environment& environment,
                                                 const protocol::ListJobs& request);

}  // namespace nodeward::net
