// A command's side: find this node's agent, ask one thing, and wait for the reply.
#pragma once

#include "agent/base/environment.hpp"
#include "agent/wire/requests.hpp"

namespace nodeward::wire {

inline constexpr std::string_view kDirectoryVariable = "NODEWARD_DIR";
inline constexpr std::string_view kSharedSocket = "/run/nodeward/socket";

// Where an ordinary user's instance lives without --dir. Empty without a home.
std::string users_own_directory(const Environment& environment);

// Asks the instance in $NODEWARD_DIR; else the caller's own, if it runs; else the node's.
// A Refusal is an error. The code is EAGAIN where the same request may work later, and ECONNRESET where it
// was sent but no reply came.
Result<Reply> exchange(const Environment& environment, const Request& request);

template <typename Expected>
Result<Expected> ask(const Environment& environment, const Request& request) {
  Reply reply = NW_TRY(exchange(environment, request));
  if (auto* const expected = std::get_if<Expected>(&reply)) return std::move(*expected);
  return fail("nodewardd gave the wrong kind of reply");
}

// Every page of the answer.
Result<std::vector<JobView>> list_jobs(const Environment& environment, ListJobs request);

}  // namespace nodeward::wire
