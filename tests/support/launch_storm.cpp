// launch_storm WRAPPER LAUNCHES SEED: runs launches under ptrace, a few steps of one at a time. So all but
// one are always stopped, each at a random instruction, and some are killed there. It fails if two tasks hold
// one CPU, or if a launch does not bind while the others stand still. The machine must have 96 CPUs.
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <random>

#include "agent/base/fd.hpp"
#include "agent/base/id_set.hpp"
#include "agent/base/text.hpp"
#include "collectors/processes.hpp"

namespace nodeward {
namespace {

constexpr std::size_t kAtOnce = 10;
constexpr int kRanks = 4;
// What a launch had read may be stale when it goes on, and it may have lost a race. That is all.
constexpr int kMostPausesAlone = 2;
constexpr int kStepsToTheEnd = 1'000'000;

struct Launch {
  pid_t pid = 0;
  IdSet cpus;  // empty until it has become the task
  int pauses = 0;
};

class Storm {
 public:
  Storm(std::string wrapper, unsigned seed) : wrapper_(std::move(wrapper)), dice_(seed) {}

  Result<std::string> run(int launches) {
    while (started_ < launches) {
      if (all_.size() < kAtOnce) start();
      const std::size_t at = roll(all_.size());
      const bool is_task = !all_[at].cpus.empty();
      if (roll(is_task ? 3 : 40) == 0) {
        killed_early_ += is_task ? 0 : 1;
        ::kill(all_[at].pid, SIGKILL);
        ::waitpid(all_[at].pid, nullptr, 0);
        all_.erase(all_.begin() + static_cast<std::ptrdiff_t>(at));
      } else if (!is_task && roll(30) == 0) {
        all_[at].pauses = 0;
        NW_TRY(advance(all_[at], PTRACE_SYSCALL, kStepsToTheEnd));
        if (all_[at].cpus.empty() || all_[at].pauses > kMostPausesAlone)
          return fail("a launch paused {} times beside stopped ones", all_[at].pauses);
        ++ran_alone_;
      } else if (!is_task) {
        NW_TRY(advance(all_[at], roll(8) == 0 ? PTRACE_SINGLESTEP : PTRACE_SYSCALL,
                       1 + static_cast<int>(roll(40))));
        ++stops_;
      }
    }
    return formatted("launches={} stops={} killed={} bound={} alone={}\n", started_, stops_, killed_early_,
                     bound_, ran_alone_);
  }

 private:
  std::size_t roll(std::size_t sides) { return dice_() % sides; }

  // Half are ranks of a few launches, in any order and some more than once.
  void start() {
    std::vector<std::string> argv{wrapper_, "-R", formatted("affinity[core({})]", 1 + roll(3))};
    Environment environment = Environment::of_this_process();
    if (roll(2) == 0) {
      argv = {wrapper_,
              "-R",
              "affinity[core]",
              "-n",
              std::to_string(kRanks),
              "--rank",
              std::to_string(roll(kRanks))};
      environment.set("LSB_JOBID", std::to_string(static_cast<std::size_t>(started_) / 16 + roll(2)));
    }
    argv.emplace_back("/bin/true");
    environment.set("PRETEND_HURRY", "1");
    const pid_t pid = ::fork();
    if (pid == 0) {
      ::ptrace(PTRACE_TRACEME, 0, nullptr, nullptr);
      ::execve(argv.front().c_str(), c_strings(argv).data(), c_strings(environment.entries()).data());
      ::_exit(1);
    }
    ::waitpid(pid, nullptr, 0);
    ::ptrace(PTRACE_SETOPTIONS, pid, nullptr, PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL);
    all_.push_back({pid});
    ++started_;
  }

  Result<> advance(Launch& launch, __ptrace_request how, int steps) {
    for (int step = 0; step < steps; ++step) {
      int status = 0;
      if (::ptrace(how, launch.pid, nullptr, nullptr) != 0) return fail_errno("cannot trace");
      ::waitpid(launch.pid, &status, 0);
      if (!WIFSTOPPED(status)) return fail("a launch ended with status {:#x}", status);
      launch.pauses += WSTOPSIG(status) == SIGWINCH ? 1 : 0;
      if (status >> 16 == PTRACE_EVENT_EXEC) return note_task(launch);
    }
    return Ok{};
  }

  Result<> note_task(Launch& launch) {
    const IdSet cpus = NW_TRY(IdSet::parse(collectors::environment_of(launch.pid).get("LSB_BIND_CPU_LIST")));
    if (cpus.empty()) return fail("a task is not bound");
    for (const Launch& other : all_) {
      if (other.cpus.overlaps(cpus)) return fail("two tasks hold CPUs {}", (other.cpus & cpus).ranges());
    }
    launch.cpus = cpus;
    ++bound_;
    return Ok{};
  }

  std::string wrapper_;
  std::mt19937 dice_;
  std::vector<Launch> all_;
  int started_ = 0, stops_ = 0, killed_early_ = 0, bound_ = 0, ran_alone_ = 0;
};

}  // namespace
}  // namespace nodeward

int main(int argc, char** argv) {
  using namespace nodeward;
  if (argc != 4) return 2;
  const Result<std::string> counts = Storm{argv[1], parse_integer<unsigned>(argv[3]).value_or(0)}.run(
      parse_integer<int>(argv[2]).value_or(0));
  if (!counts) complain("launch_storm", counts.error().message);
  return counts && print(*counts) ? 0 : 1;
}
