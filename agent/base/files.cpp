#include "agent/base/files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "agent/base/fd.hpp"
#include "agent/base/handle.hpp"
#include "agent/base/text.hpp"

namespace nodeward {
namespace {

Fd open_to_read(const std::string& path) { return Fd{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY)}; }

}  // namespace

Result<std::string> read_file(const std::string& path, std::size_t limit_bytes) {
  const Fd file = open_to_read(path);
  auto text = file ? read_all(file.get(), limit_bytes) : fail_errno("cannot open");
  return text ? std::move(text) : text.error().within(printable(path));
}

std::string read_attribute(const std::string& path) {
  const Fd file = open_to_read(path);
  std::array<char, 4096> page;
  // The kernel hands over an attribute in one read.
  const ssize_t count = file ? ::read(file.get(), page.data(), page.size()) : -1;
  return count > 0 ? std::string{trim({page.data(), static_cast<std::size_t>(count)})} : std::string{};
}

Result<Fd> write_file(const std::string& path, std::string_view bytes, mode_t mode) {
  ::unlink(path.c_str());
  Fd file{::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)};
  if (file && ::fchmod(file.get(), mode) == 0 && write_all(file.get(), bytes)) return file;
  return fail_errno("cannot write {}", printable(path));
}

Result<> replace_file(const std::string& path, std::string_view bytes, mode_t mode, Sync sync,
                      const std::function<Result<>(const Fd&)>& finish) {
  const std::string directory = directory_name(path);
  const std::string draft = formatted("{}/.{}.new", directory, base_name(path));
  Result<> outcome = [&]() -> Result<> {
    const Fd file = NW_TRY(write_file(draft, bytes, mode));
    if (finish) NW_TRY(finish(file).within(printable(path)));
    if ((sync == Sync::yes && ::fsync(file.get()) != 0) || ::rename(draft.c_str(), path.c_str()) != 0)
      return fail_errno("cannot write {}", printable(path));
    if (sync == Sync::no) return Ok{};
    const Fd parent{::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    // Some network file systems cannot sync a directory.
    if (::fsync(parent.get()) != 0 && errno != EINVAL)
      return fail_errno("cannot sync {}", printable(directory));
    return Ok{};
  }();
  if (!outcome) ::unlink(draft.c_str());
  return outcome;
}

void make_parents(const std::string& path, mode_t mode) {
  for (std::size_t slash = path.find('/', 1); slash != std::string::npos; slash = path.find('/', slash + 1))
    ::mkdir(path.substr(0, slash).c_str(), mode);
}

Result<> make_directory(const std::string& path, mode_t mode) {
  make_parents(path, 0755);
  if ((::mkdir(path.c_str(), mode) == 0 || errno == EEXIST) && ::chmod(path.c_str(), mode) == 0) return Ok{};
  return fail_errno("cannot make the directory {}", printable(path));
}

Result<std::vector<std::string>> read_directory(const std::string& path) {
  std::vector<std::string> names;
  const Handle<DIR, ::closedir> directory{::opendir(path.c_str())};
  while (directory) {
    errno = 0;
    const dirent* const entry = ::readdir(directory.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  if (errno != 0) return fail_errno("cannot list {}", printable(path));
  std::ranges::sort(names);
  return names;
}

std::vector<std::string> list_directory(const std::string& path) { return read_directory(path).value_or({}); }

std::optional<std::string> read_link(const std::string& path) {
  std::array<char, PATH_MAX> target;
  const ssize_t length = ::readlink(path.c_str(), target.data(), target.size());
  if (length < 0) return std::nullopt;
  return std::string{target.data(), static_cast<std::size_t>(length)};
}

std::optional<std::string> real_path(const std::string& path) {
  const Handle<char, std::free> real{::realpath(path.c_str(), nullptr)};
  return real ? std::optional<std::string>{real.get()} : std::nullopt;
}

bool exists(const std::string& path) {
  struct stat status {};
  return ::lstat(path.c_str(), &status) == 0;
}

Result<std::string> find_own_file(std::string_view name) {
  const std::string programs = directory_name(read_link("/proc/self/exe").value_or("/"));
  const std::string helpers = resolve_path(programs, "../libexec/nodeward");
  for (const std::string& directory : {helpers, programs}) {
    if (std::string path = formatted("{}/{}", directory, name); exists(path)) return path;
  }
  return fail("{} is in neither {} nor {}; install all of nodeward first", name, printable(helpers),
              printable(programs));
}

Result<std::string> current_directory() {
  const Handle<char, std::free> path{::getcwd(nullptr, 0)};
  if (!path) return fail_errno("cannot find the current directory");
  return std::string{path.get()};
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string directory_name(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string{path.substr(0, std::max<std::size_t>(slash, 1))};
}

std::string resolve_path(std::string_view directory, std::string_view path) {
  const std::string whole = path.starts_with('/') ? std::string{path} : formatted("{}/{}", directory, path);
  std::vector<std::string_view> parts;
  for (const std::string_view part : split(whole, '/')) {
    if (part == "..") {
      if (!parts.empty()) parts.pop_back();
    } else if (!part.empty() && part != ".") {
      parts.push_back(part);
    }
  }
  return "/" + join(parts, "/");
}

std::string absolute_path(std::string_view path) {
  return resolve_path(read_link("/proc/self/cwd").value_or("/"), path);
}

}  // namespace nodeward
