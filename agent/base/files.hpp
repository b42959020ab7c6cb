// Small files and directories, by path.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/base/fd.hpp"

namespace nodeward {

inline constexpr std::size_t kMiB = std::size_t{1} << 20;

Result<std::string> read_file(const std::string& path, std::size_t limit_bytes = 16 * kMiB);

// A one-value file of /proc or /sys, without surrounding blanks. Empty where it cannot be read.
std::string read_attribute(const std::string& path);

// Writes a new file in place of any old one, so never through a link. It gets `mode` whatever the umask.
Result<Fd> write_file(const std::string& path, std::string_view bytes, mode_t mode);

enum class Sync : bool { no, yes };  // whether it must survive a power cut
// Replaces the file atomically: a reader sees the old file or the whole new one. The temporary file's name
// begins with a dot, so that a LIM and Prometheus ignore it. `finish` may alter the temporary file before it
// is renamed.
Result<> replace_file(const std::string& path, std::string_view bytes, mode_t mode, Sync sync,
                      const std::function<Result<>(const Fd&)>& finish = {});

// Makes what is missing above `path`, as mkdir -p would. A failure shows when the path is used.
void make_parents(const std::string& path, mode_t mode);
// Makes a directory, if need be, and gives it `mode`.
Result<> make_directory(const std::string& path, mode_t mode);
// Sorted names, without "." and "..".
Result<std::vector<std::string>> read_directory(const std::string& path);
// The same, but empty where the directory cannot be read.
std::vector<std::string> list_directory(const std::string& path);

std::optional<std::string> read_link(const std::string& path);

// With every symbolic link followed. Empty where the path leads nowhere.
std::optional<std::string> real_path(const std::string& path);

// True for a dangling symbolic link too.
bool exists(const std::string& path);

// A file that is installed with this program, in libexec/nodeward, or lies beside it in a build.
Result<std::string> find_own_file(std::string_view name);

Result<std::string> current_directory();

std::string_view base_name(std::string_view path);
std::string directory_name(std::string_view path);

// `path` as seen from `directory`, with ".", ".." and repeated slashes folded. Touches no file.
std::string resolve_path(std::string_view directory, std::string_view path);
// The same, from the working directory.
std::string absolute_path(std::string_view path);

}  // namespace nodeward
