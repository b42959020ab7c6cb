#include "collectors/probe_notes.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "agent/base/files.hpp"
#include "agent/base/stable_hash.hpp"
#include "agent/base/text.hpp"

namespace nodeward::collectors {
namespace {

// A note is "VERSION NANOSECONDS TEXT", with the time on the monotonic clock.
constexpr std::string_view kNoteVersion = "1";

}  // namespace

ProbeNotes::ProbeNotes()
    : directory_(::geteuid() == 0 ? "/run/nodeward/probes"
                                  : formatted("/dev/shm/nodeward-probes-{}", ::geteuid())),
      mount_namespace_(read_link("/proc/self/ns/mnt").value_or("")) {}

// Another user may have made the directory, and could then forge a fault.
bool ProbeNotes::is_ours() const {
  struct stat status {};
  return ::lstat(directory_.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == ::geteuid() && (status.st_mode & 077) == 0;
}

bool ProbeNotes::has_any() const { return is_ours() && !list_directory(directory_).empty(); }

std::optional<ProbeNotes::Note> ProbeNotes::read(std::string_view key) const {
  const std::string text = is_ours() ? read_file(path_of(key)).value_or("") : "";
  std::string_view rest = text;
  if (take_until(rest, ' ') != kNoteVersion) return std::nullopt;
  const auto nanoseconds = parse_integer<std::int64_t>(take_until(rest, ' '));
  const TimePoint written{std::chrono::nanoseconds{nanoseconds.value_or(0)}};
  if (!nanoseconds || written > Clock::now()) return std::nullopt;
  return Note{written, std::string{rest}};
}

void ProbeNotes::write(std::string_view key, const Note& note) const {
  // Every user's launches must be able to enter /run/nodeward.
  const mode_t mask = ::umask(022);
  make_parents(directory_, 0755);
  ::umask(mask);
  ::mkdir(directory_.c_str(), 0700);
  const std::chrono::nanoseconds written = note.written.time_since_epoch();
  if (is_ours())
    static_cast<void>(replace_file(
        path_of(key), formatted("{} {} {}", kNoteVersion, written.count(), note.text), 0600, Sync::no));
}

void ProbeNotes::remove(std::string_view key) const {
  if (is_ours()) ::unlink(path_of(key).c_str());
}

std::string ProbeNotes::path_of(std::string_view key) const {
  return formatted("{}/{:016x}", directory_, stable_hash(mount_namespace_ + std::string{key}));
}

}  // namespace nodeward::collectors
