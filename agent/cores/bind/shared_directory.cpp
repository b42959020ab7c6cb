#include "agent/cores/bind/shared_directory.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include "agent/base/handle.hpp"
#include "agent/base/random_number.hpp"
#include "agent/base/text.hpp"

namespace nodeward::bind {

std::string SharedDirectory::path_of(std::string_view name) const {
  return std::string{path_}.append("/").append(prefix_).append(name);
}

Result<> SharedDirectory::list(const std::function<Result<>(std::string_view)>& visit) const {
  const Handle<DIR, ::closedir> listing{::opendir(path_.c_str())};
  while (listing) {
    errno = 0;
    const dirent* const entry = ::readdir(listing.get());
    if (entry == nullptr) break;
    if (const std::string_view name = entry->d_name; name.starts_with(prefix_))
      NW_TRY(visit(name.substr(prefix_.size())));
  }
  if (errno != 0) return fail_errno("cannot list {}", printable(path_));
  return Ok{};
}

std::optional<struct stat> SharedDirectory::status_of(std::string_view name) const {
  struct stat status {};
  return ::lstat(path_of(name).c_str(), &status) == 0 ? std::optional{status} : std::nullopt;
}

Result<OpenEntry> SharedDirectory::open(std::string_view name, int flags) const {
  const std::string path = path_of(name);
  OpenEntry entry{
      Fd{::open(path.c_str(), flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, S_IRUSR | S_IWUSR)}};
  if (!entry.file || ::fstat(entry.file.get(), &entry.status) != 0)
    return fail_errno("cannot open {}", printable(path));
  if (!S_ISREG(entry.status.st_mode)) return fail("{} is not a plain file", printable(path));
  return entry;
}

Result<Fd> SharedDirectory::publish(std::string_view name, std::string_view text, mode_t mode,
                                    std::size_t room) const {
  const std::string draft = path_of(formatted("{}{:016x}", kDraftPrefix, random_number()));
  Fd file{::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)};
  // Not every file system can set space aside.
  const auto has_room = [&] {
    return room <= text.size() ||
           ::fallocate(file.get(), FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(room)) == 0 ||
           errno == EOPNOTSUPP;
  };
  // The file gets its mode whatever the job's umask.
  if (file && ::fchmod(file.get(), mode) == 0 && has_room() && write_all(file.get(), text) &&
      ::rename(draft.c_str(), path_of(name).c_str()) == 0)
    return file;
  const Error error = fail_errno("cannot write in {}", printable(path_));
  if (file) ::unlink(draft.c_str());
  return error;
}

void SharedDirectory::remove(std::string_view name) const { ::unlink(path_of(name).c_str()); }

Result<std::string> read_entry(const OpenEntry& entry) {
  std::string text(static_cast<std::size_t>(entry.status.st_size), '\0');
  const ssize_t count = ::pread(entry.file.get(), text.data(), text.size(), 0);
  if (count < 0) return fail_errno("cannot read an entry");
  text.resize(static_cast<std::size_t>(count));
  return text;
}

}  // namespace nodeward::bind
