// The runs that blaunch starts.
#include "agent/base/files.hpp"
#include "agent/batch/runner/runs.hpp"
#include "agent/batch/runner/task_input.hpp"
#include "agent/batch/runner/task_output.hpp"

namespace nodeward::runner {

Result<> Runs::start_task(protocol::Start start) {
  constexpr std::size_t kMaxTasksOfAJob = 4096;
  constexpr std::size_t kMaxPayloadBytesOfAJob = 256 * kMiB;
  const std::vector<RunKey> keys = keys_of(start.control.run);
  std::size_t bytes = protocol::encode(start.payload).size();
  for (const RunKey& key : keys) bytes += runs_.at(key).payload_bytes;
  if (keys.size() > kMaxTasksOfAJob || bytes > kMaxPayloadBytesOfAJob) {
    return fail(
        "a job may have at most {} tasks on a host at once, with {} MiB of commands and variables in all",
        kMaxTasksOfAJob, kMaxPayloadBytesOfAJob / kMiB);
  }
  this->start(std::move(start));
  return Ok{};
}

Result<protocol::TaskOutput> Runs::read_task(const protocol::RunId& run, const protocol::ReadTask& request) {
  const RunKey key{run, protocol::Start::Role::task, request.task.number};
  const auto found = runs_.find(key);
  if (found == runs_.end())
    return request.releases ? Result<protocol::TaskOutput>{protocol::TaskOutput{}}
                            : fail("the task was lost");
  Run& task = found->second;
  if (request.releases) {
    released_tasks_[run].add({.cpu_seconds = task.usage.cpu_seconds, .peak_memory_mb = task.usage.memory_mb});
    release(key);
    return protocol::TaskOutput{};
  }
  if (request.interrupts) order(key, task, protocol::Control::DesiredState::terminate, {});
  const auto first = runs_.lower_bound({run});
  const auto last = runs_.upper_bound({run, protocol::Start::Role::last, UINT64_MAX});
  protocol::TaskOutput read =
      read_task_files(spool_, key, request, static_cast<std::size_t>(std::distance(first, last)));
  read.input_bytes =
      request.input_offset + give_input(spool_, key, request.input_offset, request.input, request.ends_input);
  const std::uint64_t delivered = request.output_offset + request.errors_offset;
  if (task.shepherd && std::exchange(task.delivered_bytes, delivered) != delivered)
    static_cast<void>(write_all(task.shepherd.get(), std::string(1, '\0')));
  if (!task.end || !read.output.empty() || !read.errors.empty()) return read;
  if (!task.end->exit_code)
    return fail("{}", task.end->reason.empty() ? "the task was not started" : task.end->reason);
  read.exit_code = task.end->exit_code;
  return read;
}

}  // namespace nodeward::runner
