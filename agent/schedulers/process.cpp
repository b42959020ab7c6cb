#include "agent/schedulers/process.hpp"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::schedulers {
namespace {

constexpr std::size_t kMostOutputBytes = 256 * kMiB;
constexpr std::size_t kLongestComplaint = 300;

Result<Fd> memory_file(std::string_view text) {
  Fd file{::memfd_create("nodeward", MFD_CLOEXEC)};
  if (!file) return fail_errno("cannot make a memory file");
  NW_TRY(write_all(file.get(), text));
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

Result<std::string> read_from_start(const Fd& file) {
  ::lseek(file.get(), 0, SEEK_SET);
  return read_all(file.get(), kMostOutputBytes);
}

bool has_overflowed(const Fd& file) {
  return std::cmp_greater(::lseek(file.get(), 0, SEEK_CUR), kMostOutputBytes);
}

}  // namespace

std::string Exit::complaint() const {
  const std::string said = join(words(trim(errors).empty() ? output : errors), " ");
  return said.empty() ? formatted("exit status {}", status) : printable(said.substr(0, kLongestComplaint));
}

std::optional<std::string> find_program(const std::string& name, const Environment& environment) {
  if (name.find('/') != std::string::npos) return name;
  for (const std::string_view directory : split(environment.find("PATH").value_or("/usr/bin:/bin"), ':')) {
    std::string path = formatted("{}/{}", directory, name);
    if (directory.starts_with('/') && ::access(path.c_str(), X_OK) == 0) return path;
  }
  return std::nullopt;
}

Result<std::unique_ptr<Process>> Process::start(const Argv& argv, const Environment& environment,
                                                std::string_view input) {
  const auto program = find_program(argv.front(), environment);
  if (!program) return fail("{} is not on PATH", quote(argv.front()));
  auto process = std::make_unique<Process>();
  const Fd source = NW_TRY(memory_file(input));
  process->output_ = NW_TRY(memory_file(""));
  process->errors_ = NW_TRY(memory_file(""));

  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_adddup2(&files, source.get(), STDIN_FILENO);
  ::posix_spawn_file_actions_adddup2(&files, process->output_.get(), STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&files, process->errors_.get(), STDERR_FILENO);
  ::posix_spawn_file_actions_addchdir_np(&files, "/");
  sigset_t all;
  ::sigfillset(&all);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setsigdefault(&attributes, &all);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
  const int cause = ::posix_spawn(&process->pid_, program->c_str(), &files, &attributes,
                                  c_strings(argv).data(), c_strings(environment.entries()).data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&files);
  if (cause != 0) return fail("cannot run {}: {}", printable(*program), std::strerror(cause));
  return process;
}

Process::~Process() {
  if (pid_ == 0) return;
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

Result<std::optional<Exit>> Process::poll() {
  if (has_overflowed(output_) || has_overflowed(errors_)) return fail("printed more than 256 MiB");
  int status = 0;
  const pid_t ended = ::waitpid(pid_, &status, WNOHANG);
  if (ended == 0) return std::optional<Exit>{};
  pid_ = 0;
  if (ended < 0) return fail_errno("cannot learn its exit status");
  Exit exit{WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status)};
  exit.output = NW_TRY(read_from_start(output_));
  exit.errors = NW_TRY(read_from_start(errors_));
  return std::optional{std::move(exit)};
}

Result<Exit> Runner::run(const Argv& argv, std::string_view input) const {
  const std::unique_ptr<Process> process = NW_TRY(Process::start(argv, environment, input));
  const TimePoint start = Clock::now();
  for (Duration waited{}; waited < limit; waited = Clock::now() - start) {
    if (auto exit = NW_TRY(process->poll().within(argv.front()))) return *std::move(exit);
    std::this_thread::sleep_for(
        std::min<Duration>(std::chrono::milliseconds{1} + waited / 4, std::chrono::milliseconds{100}));
  }
  return fail("{} did not answer within {:g} s", printable(argv.front()), to_seconds(limit));
}

Result<std::string> Runner::output_of(const Argv& argv, std::string_view input) const {
  Exit exit = NW_TRY(run(argv, input));
  if (exit.status != 0) return fail("{}: {}", printable(argv.front()), exit.complaint());
  return std::move(exit.output);
}

Result<> Runner::order(const Argv& argv) const {
  NW_TRY(output_of(argv));
  return Ok{};
}

}  // namespace nodeward::schedulers
