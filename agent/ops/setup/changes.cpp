#include "agent/ops/setup/changes.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>

#include "agent/base/accounts.hpp"
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::setup {
namespace {

constexpr std::size_t kLargestBackupBytes = 256 * kMiB;
constexpr std::string_view kRecordName = "changes";
constexpr std::string_view kRecordHeader = "nodeward-changes 1\n";
constexpr std::size_t kLargestAttributeBytes = 65536;

// ACLs and SELinux labels. A label that the policy will not let us set is the one that the directory gives.
Result<> copy_extended_attributes(const std::string& from, const Fd& to) {
  ::fremovexattr(to.get(), "system.posix_acl_access");  // inherited from the directory
  std::string names(kLargestAttributeBytes, '\0');
  names.resize(
      static_cast<std::size_t>(std::max<ssize_t>(::listxattr(from.c_str(), names.data(), names.size()), 0)));
  for (const std::string_view name : split(names, '\0')) {
    const std::string key{name};
    std::string value(kLargestAttributeBytes, '\0');
    const ssize_t size = ::getxattr(from.c_str(), key.c_str(), value.data(), value.size());
    if (size >= 0 &&
        ::fsetxattr(to.get(), key.c_str(), value.data(), static_cast<std::size_t>(size), 0) != 0 &&
        name == "system.posix_acl_access")
      return fail_errno("cannot keep its access control list");
  }
  return Ok{};
}

Result<> write_like(const std::string& model, const std::string& path, std::string_view bytes,
                    bool is_backup) {
  struct stat status {};
  if (::stat(model.c_str(), &status) != 0) return fail_errno("{}", printable(model));
  return replace_file(path, bytes, 0600, Sync::yes, [&](const Fd& draft) -> Result<> {
    const bool has_owner = ::fchown(draft.get(), status.st_uid, status.st_gid) == 0;
    if (!has_owner && !is_backup) return fail_errno("cannot keep its owner");
    NW_TRY(copy_extended_attributes(model, draft));
    const std::array times{status.st_atim, status.st_mtim};
    if (is_backup) ::futimens(draft.get(), times.data());
    if (::fchmod(draft.get(), status.st_mode & (has_owner ? 07777U : 0777U)) != 0)
      return fail_errno("cannot keep its mode");
    return Ok{};
  });
}

Result<> make_link(const std::string& target, const std::string& path) {
  const std::string draft = formatted("{}/.{}.new", directory_name(path), base_name(path));
  ::unlink(draft.c_str());
  if (::symlink(target.c_str(), draft.c_str()) == 0 && ::rename(draft.c_str(), path.c_str()) == 0)
    return Ok{};
  return fail_errno("cannot link {}", printable(path));
}

Result<> copy_as_it_is(const std::string& path, const std::string& copy) {
  if (const auto target = read_link(path)) return make_link(*target, copy);
  return write_like(path, copy, NW_TRY(read_file(path, kLargestBackupBytes)), true);
}

Result<std::string> make_backup_directory(const std::string& wanted) {
  for (int attempt = 1;; ++attempt) {
    std::string path = attempt > 1 ? formatted("{}.{}", wanted, attempt) : wanted;
    make_parents(path, 0755);
    if (::mkdir(path.c_str(), 0700) == 0) return path;
    if (errno != EEXIST)
      return fail("{}; choose another place with --backup-dir",
                  fail_errno("cannot make {}", printable(path)).message);
  }
}

Result<std::string> back_up(std::span<const Change> changes, const std::string& wanted) {
  std::string directory = NW_TRY(make_backup_directory(wanted));
  std::string record{kRecordHeader};
  for (const Change& change : changes) {
    if (!exists(change.path)) {
      record += formatted("created {}\n", shell_word(change.path));
      continue;
    }
    std::string copy = formatted("{}/{}", directory, base_name(change.path));
    while (exists(copy) || base_name(copy) == kRecordName) copy += "_";
    NW_TRY(copy_as_it_is(change.path, copy));
    record += formatted("saved {} {}\n", shell_word(base_name(copy)), shell_word(change.path));
    if (change.kind == Change::Kind::edit) NW_TRY(write_file(copy + ".after", change.content, 0600));
  }
  NW_TRY(replace_file(formatted("{}/{}", directory, kRecordName), record, 0600, Sync::yes));
  return directory;
}

// The inverse of shell_word(), for a line of them.
std::vector<std::string> shell_words_in(std::string_view line) {
  std::vector<std::string> found{""};
  for (char quote = 0; !line.empty(); line.remove_prefix(1)) {
    if (line.front() == quote || (quote == 0 && (line.front() == '\'' || line.front() == '"'))) {
      quote = quote == 0 ? line.front() : '\0';
    } else if (line.front() == ' ' && quote == 0) {
      found.emplace_back();
    } else {
      if (line.front() == '\\' && quote == 0 && line.size() > 1) line.remove_prefix(1);
      found.back() += line.front();
    }
  }
  return found;
}

Result<> make_change(const Change& change) {
  switch (change.kind) {
    case Change::Kind::edit:
      return write_like(change.path, change.path, change.content, false);
    case Change::Kind::program:
      return replace_file(change.path, change.content, 0755, Sync::yes);
    case Change::Kind::second_name:
      // Some file systems have no hard links, and only a file's owner may make one.
      if (::link(change.content.c_str(), change.path.c_str()) == 0) return Ok{};
      return copy_as_it_is(change.content, change.path);
    case Change::Kind::copy:
      return copy_as_it_is(change.content, change.path);
    case Change::Kind::link:
      return make_link(change.content, change.path);
    case Change::Kind::removal:
      if (::unlink(change.path.c_str()) != 0) return fail_errno("cannot remove {}", printable(change.path));
  }
  return Ok{};
}

}  // namespace

Result<> check_rights(std::span<const Change> changes) {
  for (const Change& change : changes) {
    const std::string directory = directory_name(change.path);
    struct stat status {};
    if (::stat(directory.c_str(), &status) == 0 &&
        ::faccessat(AT_FDCWD, directory.c_str(), W_OK, AT_EACCESS) != 0) {
      const Error cause = fail_errno("cannot write in {}", printable(directory));
      return fail("{}; run this as its owner, {}, on a host that may write there", cause.message,
                  user_name(status.st_uid));
    }
    // A new file may get the directory's group, and its owner may give it any of theirs.
    const auto inherited = (status.st_mode & S_ISGID) != 0 ? status.st_gid : ::getegid();
    if (change.kind != Change::Kind::edit || ::geteuid() == 0 || ::stat(change.path.c_str(), &status) != 0)
      continue;
    if (status.st_uid != ::geteuid())
      return fail("{} would lose its owner; run this as root or as {}", printable(change.path),
                  user_name(status.st_uid));
    if (status.st_gid != inherited && status.st_gid != ::getegid() && ::group_member(status.st_gid) == 0)
      return fail("{} would lose its group, which you are not in; run this as root", printable(change.path));
  }
  return Ok{};
}

Result<std::string> make_changes(std::span<const Change> changes, const std::string& backup_directory) {
  std::string backup = NW_TRY(back_up(changes, backup_directory));
  for (const Change& change : changes) {
    if (const Result<> made = make_change(change); !made)
      return fail(
          "{}\nThe changes before that one are made, and the old files are in {}. Run this again to finish, "
          "or with --remove",
          made.error().message, printable(backup));
  }
  return backup;
}

// A stored backup may have a shell script in place of the record, with a mark beside it once it has been run.
std::string record_of(const std::string& directory) {
  const std::string script = directory + "/undo.sh";
  return exists(script) ? script : formatted("{}/{}", directory, kRecordName);
}

Result<std::vector<BackedUp>> read_backup(const std::string& directory) {
  const std::string path = record_of(directory);
  Result<std::string> read = read_file(path);
  if (!read && read.error().code == EACCES)
    return fail("{}; run this as the user who ran setup", read.error().message);
  const std::string record = exists(directory + "/undone") ? "" : std::move(read).value_or("");
  if (!record.empty() && base_name(path) == kRecordName && !record.starts_with(kRecordHeader))
    return fail("{} is damaged, or of a later release", printable(path));
  std::vector<BackedUp> files;
  for (const std::string_view line : split(record, '\n')) {
    const std::vector<std::string> step = shell_words_in(line);
    if (step.front() == "created" || step.front() == "rm") files.push_back({step.back(), ""});
    // The directory may have been moved since.
    if ((step.front() == "saved" || step.front() == "cp") && step.size() > 2)
      files.push_back({step.back(), formatted("{}/{}", directory, base_name(step[step.size() - 2]))});
  }
  return files;
}

}  // namespace nodeward::setup
