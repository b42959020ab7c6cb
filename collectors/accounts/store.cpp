#include "collectors/accounts/store.hpp"

#include <endian.h>
#include <linux/posix_acl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <numeric>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "collectors/jobs/job_names.hpp"

namespace nodeward::accounts {
namespace {

// As the kernel takes it: a version, and then entries in the order of their tags.
std::string list_that_lets_in(const std::set<uid_t>& readers) {
  std::string bytes;
  const auto add = [&](std::uint32_t word) {
    word = htole32(word);
    bytes.append(reinterpret_cast<const char*>(&word), sizeof word);
  };
  const auto add_entry = [&](std::uint32_t tag, std::uint32_t rights, uid_t user = static_cast<uid_t>(-1)) {
    add(tag | rights << 16);
    add(user);
  };
  add(2);
  add_entry(ACL_USER_OBJ, ACL_READ | ACL_WRITE | ACL_EXECUTE);
  for (const uid_t reader : readers) add_entry(ACL_USER, ACL_READ | ACL_EXECUTE, reader);
  add_entry(ACL_GROUP_OBJ, 0);
  add_entry(ACL_MASK, ACL_READ | ACL_EXECUTE);
  add_entry(ACL_OTHER, 0);
  return bytes;
}

struct StoredFile {
  std::time_t written;
  std::string path;
};

// The oldest first, with any draft that a crash has left.
std::vector<StoredFile> files_in(const std::string& folder) {
  std::vector<StoredFile> files;
  for (const std::string& name : list_directory(folder)) {
    std::string path = formatted("{}/{}", folder, name);
    if (struct stat status{}; ::lstat(path.c_str(), &status) == 0)
      files.push_back({status.st_mtime, std::move(path)});
  }
  std::ranges::stable_sort(files, {}, &StoredFile::written);
  return files;
}

}  // namespace

void AccountStore::set_administrators(std::vector<uid_t> users) {
  administrators_ = std::move(users);
  opened_.clear();
  for (const std::string& name : list_directory(directory_)) {
    if (const auto user = parse_integer<uid_t>(name)) static_cast<void>(open_folder(*user));
  }
}

Result<> AccountStore::open_folder(uid_t user) {
  const std::string folder = formatted("{}/{}", directory_, user);
  if (!exists(folder)) {
    NW_TRY(make_directory(directory_, 0755));
    NW_TRY(make_directory(folder, 0700));
  } else if (opened_.contains(user)) {
    return Ok{};
  }
  opened_.insert(user);
  std::set<uid_t> readers{administrators_.begin(), administrators_.end()};
  readers.insert(user);
  const std::string list = list_that_lets_in(readers);
  if (::setxattr(folder.c_str(), "system.posix_acl_access", list.data(), list.size(), 0) == 0 ||
      user == ::geteuid())
    return Ok{};
  return fail_errno("only root can read {}, because it takes no access control list", printable(folder));
}

Result<> AccountStore::save(const Account& account) {
  Result<> opened = open_folder(account.user);
  const std::string folder = formatted("{}/{}", directory_, account.user);
  const std::string path = formatted("{}/{}@{}", folder, account.job, account.started_ms);
  if (!exists(path)) {
    make_room();
    ++counts_[folder];
  }
  NW_TRY(replace_file(path, to_record(account), 0644, Sync::no));
  return opened;
}

void AccountStore::make_room() {
  const std::size_t all =
      std::accumulate(counts_.begin(), counts_.end(), std::size_t{0},
                      [](std::size_t sum, const auto& each) { return sum + each.second; });
  if (all < max_records_) return;
  auto& [folder, count] =
      *std::ranges::max_element(counts_, {}, [](const auto& each) { return each.second; });
  // A tenth at a time, so that the folder is seldom listed.
  const std::vector<StoredFile> files = files_in(folder);
  const std::size_t dropped = (files.size() + 9) / 10;
  for (const StoredFile& file : std::span{files}.first(dropped)) ::unlink(file.path.c_str());
  count = files.size() - dropped;
}

void AccountStore::expire() {
  counts_.clear();
  const std::time_t limit = std::time(nullptr) - kKeptFor.count();
  for (const std::string& name : list_directory(directory_)) {
    if (!is_digits(name)) continue;
    const std::string folder = formatted("{}/{}", directory_, name);
    for (const StoredFile& file : files_in(folder)) {
      if (file.written >= limit || ::unlink(file.path.c_str()) != 0) ++counts_[folder];
    }
    if (!counts_.contains(folder)) ::rmdir(folder.c_str());
  }
}

std::vector<Account> AccountStore::find(const Query& query, const Warn& warn) const {
  std::vector<std::pair<std::int64_t, std::string>> paths;
  for (const std::string& folder :
       query.user ? std::vector{std::to_string(*query.user)} : list_directory(directory_)) {
    for (const std::string& name : list_directory(formatted("{}/{}", directory_, folder))) {
      std::string_view start = name;
      const std::string_view job = take_until(start, '@');
      if (const auto time = parse_integer<std::int64_t>(start);
          time && (query.job.empty() || jobs::is_job(job, query.job)))
        paths.emplace_back(*time, formatted("{}/{}/{}", directory_, folder, name));
    }
  }
  std::ranges::sort(paths, std::greater{});
  std::vector<Account> found;
  for (const auto& [time, path] : std::span{paths}.first(std::min(paths.size(), query.most))) {
    const Result<std::string> text = read_file(path, 8 * kLargestRecordBytes);
    Result<Account> account = text ? parse_record(*text).within(printable(path)) : text.error();
    if (account) found.push_back(std::move(*account));
    if (!account && account.error().code != ENOENT) warn(account.error().message);
  }
  return found;
}

}  // namespace nodeward::accounts
