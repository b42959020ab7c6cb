#include "agent/batch/runner/spool.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/base/files.hpp"
#include "agent/base/random_number.hpp"
#include "agent/base/text.hpp"

namespace nodeward::runner {
namespace {

constexpr std::string_view kRunFormat = "nodeward run 1\n";
constexpr std::size_t kBlockBytes = 2048;
constexpr std::size_t kLongestReason = 1024;

std::string block_of(RunProgress progress) {
  if (progress.end && progress.end->reason.size() > kLongestReason)
    progress.end->reason.resize(kLongestReason);
  std::string block = std::string{kRunFormat} + protocol::encode(progress);
  block.resize(kBlockBytes);
  return block;
}

}  // namespace

std::string RunKey::name() const {
  return formatted("{}.{}.{}.{}.{}", run.job.number, run.job.index, run.started.time_since_epoch().count(),
                   static_cast<int>(role), task);
}

std::optional<RunKey> RunKey::parse(std::string_view name) {
  const auto number = parse_integer<std::int64_t>(take_until(name, '.'));
  const auto index = parse_integer<int>(take_until(name, '.'));
  const auto started = parse_integer<std::int64_t>(take_until(name, '.'));
  const auto role = parse_integer<std::uint8_t>(take_until(name, '.'));
  const auto task = parse_integer<std::uint64_t>(name);
  if (!number || !index || !started || !role || !task) return std::nullopt;
  return RunKey{{{*number, *index}, protocol::Time{protocol::Time::duration{*started}}},
                static_cast<protocol::Start::Role>(*role),
                *task};
}

Result<std::string> Spool::prepare() const {
  NW_TRY(make_directory(directory_ + "/runs", 0700));
  NW_TRY(make_directory(directory_ + "/jobs", 0711));
  const std::string path = directory_ + "/runs/id";
  std::string id = read_attribute(path);
  if (!id.empty()) return id;
  id = formatted("{:016x}", random_number());
  ::fsync(NW_TRY(write_file(path, id + "\n", 0600)).get());
  return id;
}

std::string Spool::run_path(const RunKey& key, std::string_view suffix) const {
  return formatted("{}/runs/{}{}", directory_, key.name(), suffix);
}

std::string Spool::job_path(const RunKey& key, std::string_view suffix) const {
  return formatted("{}/jobs/{}{}", directory_, key.name(), suffix);
}

std::vector<RunKey> Spool::list() const {
  std::vector<RunKey> keys;
  for (const std::string& name : list_directory(directory_ + "/runs")) {
    if (const auto key = RunKey::parse(name)) keys.push_back(*key);
  }
  return keys;
}

Result<> Spool::write(const RunKey& key, const RunSpec& run_spec) const {
  NW_TRY(write_file(run_path(key), block_of({}) + protocol::encode(run_spec), 0600));
  if (::mkfifo(run_path(key, ".ctl").c_str(), 0600) == 0 || errno == EEXIST) return Ok{};
  return fail_errno("cannot make {}", run_path(key, ".ctl"));
}

Result<RunSpec> Spool::read_spec(const RunKey& key) const {
  const std::string bytes = NW_TRY(read_file(run_path(key), 64 * kMiB));
  if (!bytes.starts_with(kRunFormat) || bytes.size() < kBlockBytes)
    return fail("{} is damaged", run_path(key));
  return protocol::decode<RunSpec>(std::string_view{bytes}.substr(kBlockBytes)).within(run_path(key));
}

Result<> Spool::write(const RunKey& key, const RunProgress& progress) const {
  const Fd file{::open(run_path(key).c_str(), O_WRONLY | O_CLOEXEC)};
  if (!file) return fail_errno("{}", run_path(key));
  return write_all(file.get(), block_of(progress));
}

Result<RunProgress> Spool::read_progress(const RunKey& key) const {
  const Fd file{::open(run_path(key).c_str(), O_RDONLY | O_CLOEXEC)};
  std::string block(kBlockBytes, '\0');
  const ssize_t size = ::read(file.get(), block.data(), block.size());
  if (size < 0) return fail_errno("{}", run_path(key));
  if (std::cmp_not_equal(size, kBlockBytes) || !block.starts_with(kRunFormat))
    return fail("{} is damaged", run_path(key));
  RunProgress progress;
  protocol::Reader{std::string_view{block}.substr(kRunFormat.size())}.get(progress);
  return progress;
}

void Spool::remove(const RunKey& key) const {
  for (const char* suffix : {".sh", ".hosts", ".affinity"}) ::unlink(job_path(key, suffix).c_str());
  for (const char* suffix : {".out", ".err", ".ctl", ""}) ::unlink(run_path(key, suffix).c_str());
}

}  // namespace nodeward::runner
