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
  const Result<std::string> stored = read_file(path);
  if (!stored && stored.error().code != ENOENT) return stored.error();
  if (stored && !trim(*stored).empty()) return std::string{trim(*stored)};
  // With a new id, the dispatcher repeats no earlier Start.
  NW_TRY(NW_TRY(CounterFile::open(directory_ + "/serial")).set(0));
  std::string id = formatted("{:016x}", random_number());
  ::fsync(NW_TRY(write_file(path, id + "\n", 0600)).get());
  return id;
}

std::string Spool::run_path(const RunKey& key, std::string_view suffix) const {
  return formatted("{}/runs/{}{}", directory_, key.name(), suffix);
}

std::string Spool::job_path(const RunKey& key, std::string_view suffix) const {
  return formatted("{}/jobs/{}{}", directory_, key.name(), suffix);
}

Result<std::set<RunKey>> Spool::list() const {
  std::set<RunKey> keys;
  for (const std::string& name : NW_TRY(read_directory(directory_ + "/runs"))) {
    if (const auto key = RunKey::parse(std::string_view{name}.substr(0, name.rfind(".ctl"))))
      keys.insert(*key);
  }
  return keys;
}

Result<CounterFile> Spool::open_serial() const {
  CounterFile serial = NW_TRY(CounterFile::open(directory_ + "/serial"));
  // If the number is lost, anything up to now may have begun. Serials follow the clock, in microseconds.
  if (!serial.value()) NW_TRY(serial.set(1000 * protocol::time_now().time_since_epoch().count()));
  return serial;
}

// A file that is there already is overwritten in place. It is the proof that the run has not begun.
Result<> Spool::write(const RunKey& key, const RunSpec& run_spec) const {
  const std::string bytes = block_of({}) + protocol::encode(run_spec);
  const Fd file{::open(run_path(key).c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)};
  if (!file || !write_all(file.get(), bytes) ||
      (::lseek(file.get(), 0, SEEK_END) != std::ssize(bytes) &&
       ::ftruncate(file.get(), std::ssize(bytes)) != 0))
    return fail_errno("cannot write {}", run_path(key));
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
  const ssize_t size = file ? ::read(file.get(), block.data(), block.size()) : -1;
  if (size < 0) return fail_errno("{}", run_path(key));
  RunProgress progress;
  protocol::Reader reader{std::string_view{block}.substr(kRunFormat.size())};
  reader.get(progress);
  // Zeros would read as a run that has not begun.
  if (std::cmp_not_equal(size, kBlockBytes) || !block.starts_with(kRunFormat) || reader.has_failed() ||
      block[kRunFormat.size()] == '\0')
    return Error{formatted("{} is damaged", run_path(key)), EBADMSG};
  return progress;
}

void Spool::remove(const RunKey& key) const {
  for (const char* suffix : {".sh", ".hosts", ".affinity"}) ::unlink(job_path(key, suffix).c_str());
  for (const char* suffix : {".out", ".err", ".room", ".in", ".feed"}) {
    if (key.role == protocol::Start::Role::task) ::unlink(run_path(key, suffix).c_str());
  }
  for (const char* suffix : {".ctl", ""}) ::unlink(run_path(key, suffix).c_str());
}

}  // namespace nodeward::runner
