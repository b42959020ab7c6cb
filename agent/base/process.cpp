#include "agent/base/process.hpp"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "agent/base/child.hpp"
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward {
namespace {

constexpr std::size_t kMaxOutputBytes = 256 * kMiB;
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
  return read_all(file.get(), kMaxOutputBytes);
}

bool has_overflowed(const Fd& file) {
  return std::cmp_greater(::lseek(file.get(), 0, SEEK_CUR), kMaxOutputBytes);
}

}  // namespace

std::string ProgramResult::complaint() const {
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

Result<std::unique_ptr<BackgroundProgram>> BackgroundProgram::start(const Argv& argv,
                                                                    const Environment& environment,
                                                                    std::string_view input) {
  const auto program = find_program(argv.front(), environment);
  if (!program) return fail("{} is not on PATH", quote(argv.front()));
  auto process = std::make_unique<BackgroundProgram>();
  const Fd source = NW_TRY(memory_file(input));
  process->output_ = NW_TRY(memory_file(""));
  process->errors_ = NW_TRY(memory_file(""));

  const ChildSpec spec{.argv = argv,
                       .environment = environment,
                       .program = *program,
                       .streams = {source.get(), process->output_.get(), process->errors_.get()},
                       .directory = "/",
                       .group = ChildSpec::Group::own_session,
                       .resets_signal_handling = true};
  process->pid_ = NW_TRY(start_child(spec).within("cannot run " + printable(*program)));
  return process;
}

BackgroundProgram::~BackgroundProgram() {
  if (pid_ == 0) return;
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

Result<std::optional<ProgramResult>> BackgroundProgram::poll() {
  if (has_overflowed(output_) || has_overflowed(errors_)) return fail("printed more than 256 MiB");
  int status = 0;
  const pid_t ended = ::waitpid(pid_, &status, WNOHANG);
  if (ended == 0) return std::optional<ProgramResult>{};
  pid_ = 0;
  if (ended < 0) return fail_errno("cannot learn its exit status");
  ProgramResult exit{WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status)};
  exit.output = NW_TRY(read_from_start(output_));
  exit.errors = NW_TRY(read_from_start(errors_));
  return std::optional{std::move(exit)};
}

Result<ProgramResult> ProgramRunner::run(const Argv& argv, std::string_view input) const {
  const std::unique_ptr<BackgroundProgram> process =
      NW_TRY(BackgroundProgram::start(argv, environment, input));
  const TimePoint start = Clock::now();
  for (Duration waited{}; waited < limit; waited = Clock::now() - start) {
    if (auto exit = NW_TRY(process->poll().within(argv.front()))) return *std::move(exit);
    std::this_thread::sleep_for(
        std::min<Duration>(std::chrono::milliseconds{1} + waited / 4, std::chrono::milliseconds{100}));
  }
  return fail("{} did not answer within {:g} s", printable(argv.front()), to_seconds(limit));
}

Result<std::string> ProgramRunner::output_of(const Argv& argv, std::string_view input) const {
  ProgramResult exit = NW_TRY(run(argv, input));
  if (exit.status != 0) return fail("{}: {}", printable(argv.front()), exit.complaint());
  return std::move(exit.output);
}

Result<> ProgramRunner::order(const Argv& argv) const {
  NW_TRY(output_of(argv));
  return Ok{};
}

}  // namespace nodeward
