// launch_timer ROUNDS COMMAND... [';' COMMAND...]...: prints each command's median microseconds from spawn to
// exit. The commands take turns in shuffled order, so that a noisy moment, or a predecessor that empties the
// caches, hits them all alike.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <numeric>
#include <random>

#include "agent/base/clock.hpp"
#include "agent/base/environment.hpp"
#include "agent/base/fd.hpp"
#include "agent/base/text.hpp"

int main(int argc, char** argv) {
  using namespace nodeward;
  const int rounds = argc > 2 ? parse_integer<int>(argv[1]).value_or(0) : 0;
  if (rounds < 1) return 2;
  std::vector<std::vector<std::string>> commands(1);
  for (const std::string_view word : std::span{argv + 2, argv + argc}) {
    if (word == ";") {
      commands.emplace_back();
    } else {
      commands.back().emplace_back(word);
    }
  }
  std::vector<std::vector<Duration>> times(commands.size());
  std::vector<std::size_t> order(commands.size());
  std::iota(order.begin(), order.end(), 0);
  std::mt19937 dice;
  for (int round = 0; round < rounds; ++round) {
    std::ranges::shuffle(order, dice);
    for (const std::size_t i : order) {
      const std::vector<char*> words = c_strings(commands[i]);
      const TimePoint start = Clock::now();
      pid_t pid = 0;
      int status = 0;
      if (::posix_spawn(&pid, words[0], nullptr, nullptr, words.data(), environ) != 0 ||
          ::waitpid(pid, &status, 0) < 0 || status != 0)
        return 1;
      times[i].push_back(Clock::now() - start);
    }
  }
  for (std::vector<Duration>& each : times) {
    std::ranges::sort(each);
    if (!print(formatted("{:.1f}\n", 1e6 * to_seconds(each[each.size() / 2])))) return 1;
  }
}
