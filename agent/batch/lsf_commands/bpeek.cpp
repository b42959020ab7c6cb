#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/batch/lsf_commands/job_text.hpp"
#include "agent/batch/lsf_commands/tasks.hpp"
#include "agent/batch/net/client.hpp"

namespace nodeward::lsf_commands {
namespace {

constexpr auto kBpeekFlags = std::to_array<Flag>(
    {{"f", "", "follow the output until the job ends"}, kQueueFlag, kHostFlag, kNameFlag});

Result<> copy_rest(int file) {
  std::array<char, 65536> piece;
  for (ssize_t size = 0; (size = ::read(file, piece.data(), piece.size())) > 0;)
    NW_TRY(print({piece.data(), static_cast<std::size_t>(size)}));
  return Ok{};
}

// Files are read with the caller's own rights: here if they can be seen here, else on the job's host.
Result<> show(const protocol::Job& job, const std::string& path, bool follows,
              const Environment& environment) {
  if (!exists(path) && job.is_finished()) return Ok{};
  if (!exists(path)) {
    const std::string command = formatted("{} -- {}", follows ? "tail -c +1 -f" : "cat", shell_word(path));
    NW_TRY(run_tasks(job.id, {job.shares.front().host}, {command, "/"}, environment));
    return Ok{};
  }
  const Fd file{::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
  if (!file) return fail_errno("{}", printable(path));
  const protocol::ListJobs if_running{
      {.ids = {job.id},
       .statuses = {protocol::JobStatus::running, protocol::JobStatus::stopped,
                    protocol::JobStatus::preempted, protocol::JobStatus::out_of_reach}}};
  while (follows && !NW_TRY(net::list_jobs(environment, if_running)).empty()) {
    NW_TRY(copy_rest(file.get()));
    ::usleep(250'000);
  }
  return copy_rest(file.get());
}

Result<Output> bpeek(const Arguments& arguments, const Environment& environment) {
  protocol::ListJobs request{NW_TRY(filter_of(arguments))};
  request.filter.statuses = statuses_of(arguments);
  const std::vector<protocol::JobView> jobs = NW_TRY(net::list_jobs(environment, request));
  if (jobs.empty()) return fail("No matching job found");
  const auto& [submission, job] = std::tie(jobs.back().submission, jobs.back().job);
  const std::string subject = formatted("Job <{}>", to_string(job.id));
  if (jobs.size() > 1 && !arguments.operands.empty())
    return fail("Name one job, or one element such as {}", to_string(job.id));
  if (submission.owner.account.uid != ::geteuid()) return fail("{}: User permission denied", subject);
  if (job.shares.empty()) return fail("{} : Not yet started.", subject);

  const protocol::JobSpec& spec = submission.spec;
  const std::string output =
      spec.output.path.empty() ? job.spooled_output : job_path(spec.output.path, spec, job.id, job.shares);
  NW_TRY(print("<< output from stdout >>\n"));
  if (!output.empty()) NW_TRY(show(job, output, arguments.has("f"), environment));
  if (spec.errors.path.empty() || spec.errors.path == spec.output.path) return Output{};
  NW_TRY(print("\n<< output from stderr >>\n"));
  NW_TRY(show(job, job_path(spec.errors.path, spec, job.id, job.shares), false, environment));
  return Output{};
}

}  // namespace

constexpr LsfCommand kBpeek{.name = "bpeek",
                            .operands = "[ID]",
                            .summary = "Shows the output of one of your jobs, by default the latest",
                            .flags = kBpeekFlags,
                            .run = bpeek};

}  // namespace nodeward::lsf_commands
