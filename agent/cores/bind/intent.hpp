// What one run of the wrapper is to bind, from its options and from what the scheduler and launcher left.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/base/warn.hpp"
#include "agent/cores/bind/enclosure.hpp"
#include "agent/cores/bind/launcher.hpp"

namespace nodeward::binding {

struct Choices {
  std::vector<std::string> requirements;
  std::optional<int> tasks;
  Rank rank;
  std::optional<resreq::Distribution> between_jobs;
  bool spawns = false;
  bool pins_threads = false;
  std::optional<pid_t> job_shell;  // the claim is for this process, which is a whole job and never a rank
};

struct Surroundings {
  const Environment& environment;
  std::string host;
  std::optional<affinity::IdSet> mask;  // empty: planning for another machine
  std::optional<Enclosure> enclosure;
  const Warn& warn;
};

struct Intent {
  // At most one of these two. With neither, the command just runs.
  std::optional<affinity::Plan> placed;  // by the scheduler
  std::optional<affinity::Request> request;

  std::string source;  // where that came from, for people
  resreq::Distribution between_jobs = resreq::Distribution::any;
  int tasks = 1;
  Rank rank;
  std::optional<Launcher> launcher;  // whose rank this is
  std::string launcher_seen;         // the value for kLauncherVariable
  std::string launch;                // for Claim::launch
  std::optional<pid_t> holder;       // empty: the caller holds the claim

  [[nodiscard]] bool binds() const { return placed || request; }
};

Result<Intent> make_intent(const Choices& choices, const Surroundings& surroundings);

// For ranks that cannot share one plan, because their masks differ.
Error bound_apart(const Intent& intent, std::string_view evidence);

}  // namespace nodeward::binding
