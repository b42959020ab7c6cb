#include "collectors/prober.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "tests/support/support.hpp"

namespace nodeward::collectors {
namespace {

using namespace std::chrono_literals;

TEST(ProbeOnce, AChildThatWasLeftBehindIsReapedLater) {
  const TempTree files;
  const auto outlives_sigterm = [&] {
    static_cast<void>(std::signal(SIGTERM, SIG_IGN));
    must(replace_file(files.path("pid"), std::to_string(::getpid()), 0600, Sync::no));
    ::sleep(60);
    return std::string{};
  };
  // A child that gets no CPU in time is ended before it begins.
  for (int tries = 0; tries < 50 && !exists(files.path("pid")); ++tries)
    EXPECT_FALSE(probe_once({{files.root(), outlives_sigterm}}, 50ms).front().answer);
  const pid_t pid = parse_integer<pid_t>(read_attribute(files.path("pid"))).value();
  ::kill(pid, SIGKILL);
  siginfo_t end{};
  ASSERT_EQ(::waitid(P_PID, static_cast<id_t>(pid), &end, WEXITED | WNOWAIT), 0);

  EXPECT_EQ(probe_once({{files.root(), [] { return "fine"; }}}, 30s).front().answer, "fine");
  EXPECT_EQ(::waitpid(pid, nullptr, WNOHANG), -1);
}

}  // namespace
}  // namespace nodeward::collectors
