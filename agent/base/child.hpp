// The one way to start another program as a child process.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <array>
#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "agent/base/environment.hpp"
#include "agent/base/result.hpp"

namespace nodeward {

// By default the child inherits everything from its parent except the environment.
struct ChildSpec {
  static constexpr int kInherited = -1;
  static constexpr int kClosed = -2;
  enum class Group { inherited, own_group, own_session };

  std::vector<std::string> argv;
  Environment environment;
  std::string program;  // empty: argv[0], looked up in the parent's PATH
  std::array<int, 3> streams{kInherited, kInherited,
                             kInherited};  // the descriptors for stdin, stdout and stderr
  std::string directory;
  Group group = Group::inherited;
  int signal_at_parents_death = 0;
  bool resets_signal_handling = false;
  std::optional<sigset_t> blocked_signals;
  std::optional<rlim_t> descriptor_limit;
  // False where the file may lie on a server that hangs. A failed exec then shows only as status 126 or 127.
  bool waits_for_exec = true;
};

// The error is the system's own text, with its code. A script that has no #! line is run by sh.
Result<pid_t> start_child(const ChildSpec& spec);

}  // namespace nodeward
