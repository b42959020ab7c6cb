#include "collectors/health/pass.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "collectors/health/rules.hpp"

namespace nodeward::health {
namespace {

// The first field of each line that the child writes. Tabs separate the fields.
constexpr std::string_view kBegins = "begins";
constexpr std::string_view kSkips = "skips";
constexpr std::string_view kFinds = "finds";
constexpr std::string_view kSuspects = "suspects";
constexpr std::string_view kEnds = "ends";

// A child that hangs must hold no pipe, socket or lock of its parent's.
void close_all_but(int kept) {
  for (const std::string& name : list_directory("/proc/self/fd")) {
    if (const int fd = parse_integer<int>(name).value_or(kept); fd != kept) ::close(fd);
  }
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) ::open("/dev/null", O_RDWR);
}

void run_round(const Round& round, const std::string& root, const settings::CollectorSettings& settings,
               const std::set<Subject>& hung, int output) {
  const auto tell = [&](std::initializer_list<std::string_view> fields) {
    std::string line;
    for (const std::string_view field : fields) line += printable(field) + '\t';
    static_cast<void>(write_all(output, line + '\n'));
  };
  for (const Check* check : round.checks) {
    const std::vector<Rule> rules = rules_for(*check, settings);
    const auto is_ignored = [&](const std::string& item) {
      return std::ranges::any_of(rules, [&](const Rule& rule) {
        return rule.ignores && (rule.item.empty() || matches_glob(rule.item, item));
      });
    };
    Inspection inspection = inspection_for(*check, root, settings);
    if (round.only_rule) inspection.rules = {*round.only_rule};
    inspection.begin = [&](const std::string& item) {
      if (is_ignored(item)) return false;
      const bool hangs = hung.contains({std::string{check->name}, printable(item)});
      tell({hangs ? kSkips : kBegins, check->name, item});
      return !hangs;
    };
    inspection.report = [&](const Finding& finding) {
      if (!is_ignored(finding.subject.item))
        tell({finding.may_pass ? kSuspects : kFinds, check->name, finding.subject.item, finding.expected,
              finding.found, finding.progress});
    };
    if (inspection.begin("")) check->run(inspection);
  }
  tell({kEnds});
}

}  // namespace

Result<std::unique_ptr<Pass>> Pass::start(const Round& round, const std::string& root,
                                          const settings::CollectorSettings& settings,
                                          const std::set<Subject>& hung, TimePoint now) {
  Pipe pipe = NW_TRY(make_pipe());
  auto pass = std::make_unique<Pass>();
  pass->pid_ = ::fork();
  if (pass->pid_ < 0) return fail_errno("cannot fork");
  if (pass->pid_ == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    const int output = ::fcntl(pipe.write_end.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close_all_but(output);
    run_round(round, root, settings, hung, output);
    ::_exit(0);
  }
  pass->output_ = std::move(pipe.read_end);
  pass->began_ = pass->step_began_ = now;
  return pass;
}

Pass::~Pass() {
  if (has_ended()) return;
  ::kill(pid_, SIGKILL);
  // One that cannot be killed is left behind.
  StepFindings unwanted;
  read(std::chrono::milliseconds{50}, began_, unwanted);
}

void Pass::read(Duration wait, TimePoint now, StepFindings& findings) {
  if (has_ended()) return;
  // Asking for no event wakes us only at the end, and not for each line.
  pollfd output{output_.get(), 0, 0};
  const timespec timeout = to_timespec(wait);
  ::ppoll(&output, 1, &timeout, nullptr);
  output.events = POLLIN;
  std::array<char, 4096> chunk;
  while (!has_ended() && ::poll(&output, 1, 0) == 1) {
    const ssize_t count = ::read(output_.get(), chunk.data(), chunk.size());
    if (count <= 0) output_ = Fd{};
    unread_.append(chunk.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  }
  if (has_ended()) ::waitpid(pid_, nullptr, 0);
  const std::size_t whole = unread_.rfind('\n') + 1;
  for (const std::string_view line : split(std::string_view{unread_}.substr(0, whole), '\n'))
    take_line(line, now, findings);
  unread_.erase(0, whole);
}

void Pass::take_line(std::string_view line, TimePoint now, StepFindings& findings) {
  const auto next = [&] { return std::string{take_until(line, '\t')}; };
  const std::string kind = next();
  Subject subject{next(), next()};
  if (kind == kFinds || kind == kSuspects) {
    step_findings_.push_back({std::move(subject), next(), next(), kind == kSuspects, next(), began_, began_});
    return;
  }
  named_.insert(subject);
  if (kind == kSkips) return;
  if (!step_.check.empty()) findings[step_] = std::exchange(step_findings_, {});
  step_ = std::move(subject);
  step_began_ = now;
  is_complete_ = kind == kEnds;
}

}  // namespace nodeward::health
