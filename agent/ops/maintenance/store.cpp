#include "agent/ops/maintenance/store.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/ops/maintenance/record.hpp"

namespace nodeward::maintenance {
namespace {

constexpr std::string_view kRecordFile = "/rollout.json";
constexpr std::size_t kLargestRecordBytes = 256 * kMiB;

Result<Fd> open_lock_file(const std::string& path) {
  Fd file{::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600)};
  if (!file) return fail_errno("cannot open {}", printable(path));
  return file;
}

}  // namespace

bool RolloutStore::has_rollout() const {
  return ::access((directory_ + std::string{kRecordFile}).c_str(), F_OK) == 0 || errno == EACCES;
}

Result<Rollout> RolloutStore::load() const {
  if (!has_rollout()) return fail("no rollout has been started in {}", printable(directory_));
  const std::string path = directory_ + std::string{kRecordFile};
  return parse_record(NW_TRY(read_file(path, kLargestRecordBytes))).within(printable(path));
}

Result<Fd> RolloutStore::lock() const {
  Fd file = NW_TRY(open_lock_file(directory_ + "/record.lock"));
  struct flock whole {
    .l_type = F_WRLCK
  };
  if (::fcntl(file.get(), F_OFD_SETLKW, &whole) != 0)
    return fail_errno("cannot lock {}", printable(directory_));
  return file;
}

Result<> RolloutStore::save(const Rollout& rollout) const {
  const std::string path = directory_ + std::string{kRecordFile};
  const std::string text = to_record(rollout);
  if (read_file(path, kLargestRecordBytes).value_or("") == text) return Ok{};
  return replace_file(path, text, 0600, Sync::yes);
}

Result<> RolloutStore::archive(const Rollout& rollout) const {
  NW_TRY(make_directory(files_of(rollout.plan), 0700));
  drop_staged_copies(rollout.plan);
  return replace_file(files_of(rollout.plan) + std::string{kRecordFile}, to_record(rollout), 0600, Sync::yes);
}

void RolloutStore::drop_staged_copies(RolloutPlan plan) const {
  for (; plan.payload.edition > 0; --plan.payload.edition) ::unlink(archive_path(plan).c_str());
}

Result<std::optional<Fd>> RolloutStore::become_controller() const {
  Fd file = NW_TRY(open_lock_file(directory_ + "/controller.lock"));
  struct flock whole {
    .l_type = F_WRLCK
  };
  if (::fcntl(file.get(), F_OFD_SETLK, &whole) == 0) return std::optional{std::move(file)};
  if (errno == EAGAIN || errno == EACCES) return std::optional<Fd>{};
  return fail_errno("cannot lock {}", printable(directory_));
}

bool RolloutStore::has_controller() const {
  const Result<Fd> file = open_lock_file(directory_ + "/controller.lock");
  struct flock whole {
    .l_type = F_WRLCK
  };
  return file && ::fcntl(file->get(), F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
}

std::string RolloutStore::script_path(const RolloutPlan& plan) const {
  return formatted("{}/script.{}", files_of(plan), plan.payload.edition);
}

std::string RolloutStore::archive_path(const RolloutPlan& plan) const {
  return formatted("{}/stage.{}.tar", files_of(plan), plan.payload.edition);
}

std::string RolloutStore::log_path(const RolloutPlan& plan, const std::string& host) const {
  return formatted("{}/{}.log", files_of(plan), host);
}

}  // namespace nodeward::maintenance
