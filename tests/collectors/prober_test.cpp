#include "collectors/prober.hpp"

#include <gmock/gmock.h>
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

// Answers with its pid, or hangs.
class Questions : public testing::Test {
 protected:
  std::vector<std::optional<std::string>> ask(const std::vector<std::string>& texts) {
    std::vector<Question> questions;
    for (const std::string& text : texts) questions.push_back({files_.path(text.substr(0, 9)), text});
    prober_.set_questions(std::move(questions));
    std::vector<std::optional<std::string>> answers;
    for (const Prober::Outcome& outcome : prober_.run_pass()) answers.push_back(outcome.answer);
    return answers;
  }
  pid_t ask_for_pid() { return parse_integer<pid_t>(ask({"pid"}).at(0).value()).value(); }

 private:
  TempTree files_;
  Prober prober_{1s, Prober::Child::stays, [](std::string_view text) {
                   if (text == "hang") ::pause();
                   return text == "pid" ? std::to_string(::getpid()) : std::to_string(text.size());
                 }};
};

TEST_F(Questions, OneChildAnswersThoseOfEveryPass) {
  const pid_t child = ask_for_pid();
  EXPECT_THAT(ask({"a", std::string(9000, 'b'), "ccc"}), testing::ElementsAre("1", "9000", "3"));
  EXPECT_EQ(ask_for_pid(), child);
}

TEST_F(Questions, AChildThatWasKilledOrHadAHugePassIsReplaced) {
  const pid_t first = ask_for_pid();
  ::kill(first, SIGKILL);
  siginfo_t end{};
  ASSERT_EQ(::waitid(P_PID, static_cast<id_t>(first), &end, WEXITED | WNOWAIT), 0);
  const pid_t second = ask_for_pid();
  EXPECT_THAT(ask({std::string(1000000, 'a')}), testing::ElementsAre("1000000"));
  EXPECT_NE(ask_for_pid(), second);
}

TEST_F(Questions, OneThatHangsHidesNoOtherAndGetsNoOldAnswer) {
  ask_for_pid();
  EXPECT_THAT(ask({"a", "hang", "cc"}), testing::ElementsAre("1", std::nullopt, "2"));
}

}  // namespace
}  // namespace nodeward::collectors
