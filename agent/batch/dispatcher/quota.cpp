#include "agent/batch/dispatcher/quota.hpp"

namespace nodeward::dispatcher {
namespace {

constexpr std::int64_t kShareOfWhatIsFree = 3;
constexpr std::int64_t kMebibyte = 1 << 20;
constexpr std::int64_t kMaxDiskBytesOfAUser = std::int64_t{16} << 30;

}  // namespace

Footprint footprint_of(const protocol::Submission& submission) {
  const auto bytes = std::ssize(protocol::encode(submission));
  const protocol::JobSpec& spec = submission.spec;
  // The scheduler keeps these parsed, and as the key of a request class.
  const auto parsed =
      std::ssize(protocol::encode(spec.requirements)) + std::ssize(protocol::encode(spec.host_file));
  return {.memory_bytes = 2000 + 2 * bytes + 32 * parsed + 4 * std::ssize(submission.owner.account.groups) +
                          12 * std::ssize(spec.array),
          .disk_bytes = bytes + static_cast<std::int64_t>(submission.payload_bytes)};
}

Footprint footprint_of(const Job& job) {
  std::int64_t bytes = std::ssize(job.effective_requirement) + std::ssize(job.exit_reason) +
                       std::ssize(job.spooled_output) + 150 * std::ssize(job.reservations);
  for (const protocol::Event& event : job.history) bytes += 100 + std::ssize(event.text);
  for (const protocol::Share& share : job.shares) bytes += 250 + 400 * std::ssize(share.tasks);
  // A job is charged at once for the few events that it is sure to get.
  bytes = std::max<std::int64_t>(bytes, 600);
  return {.memory_bytes = 650 + bytes,
          .disk_bytes = bytes / 2,
          .pending_jobs = job.state == Job::State::pending ? 1 : 0};
}

Footprint footprint_of(const Condition& condition) {
  const auto parts = static_cast<std::int64_t>(condition.part_count());
  return {.memory_bytes = 500 + 200 * parts, .disk_bytes = 20 * parts};
}

void Footprint::add(const Footprint& other, int times) {
  memory_bytes += times * other.memory_bytes;
  disk_bytes += times * other.disk_bytes;
  pending_jobs += times * other.pending_jobs;
}

void Quota::charge(uid_t user, const Footprint& amount, int times) {
  by_user_[user].add(amount, times);
  total_.add(amount, times);
}

bool Quota::has_memory_left(uid_t user, std::int64_t more_bytes, const Room& room) const {
  return of(user).memory_bytes + more_bytes <=
         kShareOfWhatIsFree * (room.memory_bytes - total_.memory_bytes - more_bytes);
}

Result<> Quota::check(uid_t user, const Footprint& more, const Room& room, int max_pending) const {
  const Footprint held = of(user);
  // One user who has filled the queue must not shut the others out.
  if (total_.pending_jobs + more.pending_jobs > max_pending &&
      held.pending_jobs + more.pending_jobs > max_pending / 10)
    return fail("The limit of {} pending jobs has been reached (MAX_PEND_JOBS)", max_pending);
  constexpr std::string_view kAdvice = "Finished jobs count until CLEAN_PERIOD has passed";
  if (!has_memory_left(user, more.memory_bytes, room)) {
    return fail(
        "Your jobs would take {} MiB of the dispatcher's memory, which is past your share of its {} MiB. {}",
        (held.memory_bytes + more.memory_bytes) / kMebibyte, room.memory_bytes / kMebibyte, kAdvice);
  }
  const std::int64_t on_disk = held.disk_bytes + more.disk_bytes;
  const std::int64_t stays_free = room.free_disk_bytes.value_or(kMaxDiskBytesOfAUser) - more.disk_bytes;
  const std::int64_t limit = std::clamp(kShareOfWhatIsFree * stays_free, kMebibyte, kMaxDiskBytesOfAUser);
  if (on_disk <= limit) return Ok{};
  return fail("Your jobs would take {} KiB of the dispatcher's disk, and your limit is now {} KiB. {}",
              on_disk / 1024, limit / 1024, kAdvice);
}

}  // namespace nodeward::dispatcher
