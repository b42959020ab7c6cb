// rank_timer RANKS LAUNCHER...: starts `LAUNCHER cat` that many times, each when the last is running, and
// prints the milliseconds that all took. A word %k stands for the rank.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/base/environment.hpp"
#include "agent/base/fd.hpp"
#include "agent/base/text.hpp"

namespace nodeward {
namespace {

Result<> time_ranks(int ranks, const std::vector<std::string>& launcher) {
  std::vector<Fd> inputs;  // each task runs until its input is closed
  const TimePoint start = Clock::now();
  for (int rank = 0; rank < ranks; ++rank) {
    std::vector<std::string> argv = launcher;
    std::ranges::replace(argv, std::string{"%k"}, std::to_string(rank));
    argv.emplace_back("/bin/cat");
    Pipe input = NW_TRY(make_pipe());
    Pipe output = NW_TRY(make_pipe());
    posix_spawn_file_actions_t streams;
    ::posix_spawn_file_actions_init(&streams);
    ::posix_spawn_file_actions_adddup2(&streams, input.read_end.get(), STDIN_FILENO);
    ::posix_spawn_file_actions_adddup2(&streams, output.write_end.get(), STDOUT_FILENO);
    pid_t pid = 0;
    const int error =
        ::posix_spawn(&pid, argv.front().c_str(), &streams, nullptr, c_strings(argv).data(), environ);
    ::posix_spawn_file_actions_destroy(&streams);
    output.write_end = Fd{};
    NW_TRY(write_all(input.write_end.get(), "x"));
    char echo = 0;
    if (error != 0 || ::read(output.read_end.get(), &echo, 1) != 1)
      return fail("rank {} did not start", rank);
    inputs.push_back(std::move(input.write_end));
  }
  const Duration taken = Clock::now() - start;
  inputs.clear();
  while (::wait(nullptr) > 0) continue;
  return print(formatted("{:.2f}\n", 1e3 * to_seconds(taken)));
}

}  // namespace
}  // namespace nodeward

int main(int argc, char** argv) {
  using namespace nodeward;
  if (argc < 3) return 2;
  const Result<> outcome = time_ranks(parse_integer<int>(argv[1]).value_or(0), {argv + 2, argv + argc});
  if (!outcome) complain("rank_timer", outcome.error().message);
  return outcome ? 0 : 1;
}
