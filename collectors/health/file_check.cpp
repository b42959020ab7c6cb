// Paths that are missing, or have the wrong kind, permissions or owner.
#include <sys/stat.h>

#include "agent/base/text.hpp"
#include "collectors/health/expectations.hpp"
#include "collectors/health/file_system.hpp"
#include "collectors/health/users.hpp"

namespace nodeward::health {
namespace {

// With three digits, the set-id and sticky bits do not count.
std::string mode_text(const struct stat& status, std::size_t digits) {
  return formatted("{:04o}", status.st_mode & 07777U).substr(4 - digits);
}

void check_file(Inspection& node, const Rule& rule) {
  const std::string path = node.root() + rule.item;
  struct stat status {};
  if ((rule.file_kind == S_IFLNK ? ::lstat(path.c_str(), &status) : ::stat(path.c_str(), &status)) != 0) {
    const int code = errno;
    if (code == ENOENT || code == ENOTDIR) return node.fault(rule.item, "it to exist", "none");
    return report_failed_call(node, rule.item, code);
  }
  if (const mode_t kind = status.st_mode & S_IFMT; rule.file_kind != 0 && kind != rule.file_kind)
    return node.fault(rule.item, formatted("a {}", name_of_file_kind(rule.file_kind)),
                      formatted("a {}", name_of_file_kind(kind)));
  if (!rule.mode.empty() && mode_text(status, rule.mode.size()) != rule.mode)
    return node.fault(rule.item, "permissions " + rule.mode, mode_text(status, rule.mode.size()));
  if (rule.user.empty()) return;
  const Result<uid_t> uid = uid_of(node, rule.user);
  if (!uid) return node.unknown(rule.item, uid.error().message);
  if (*uid != status.st_uid)
    node.fault(rule.item, "the owner " + rule.user, formatted("uid {}", status.st_uid));
}

std::vector<Step> plan_files(Inspection& node, const Rules& rules) {
  std::vector<Step> steps;
  for (const Rule& rule : rules)
    steps.push_back(step_on_path(node, rule.item, [rule](Inspection& seen) { check_file(seen, rule); }));
  return steps;
}

// A script that runs as root breaks these most often.
Suggestions suggest_files(Inspection& node) {
  Suggestions rows;
  for (const std::string path : {"/dev/null", "/dev/shm", "/tmp", "/var/tmp"}) {
    const collectors::Mount* const mount = mount_holding(node.root(), node.mounts(), path);
    struct stat status {};
    if (mount != nullptr && mount->needs_no_server() && ::stat((node.root() + path).c_str(), &status) == 0)
      rows.push_back(
          {path, formatted("{} {}", name_of_file_kind(status.st_mode & S_IFMT), mode_text(status, 4))});
  }
  return rows;
}

}  // namespace

constexpr Check kFileCheck{.name = "file",
                           .item = Check::Item::path,
                           .expectations = "kind mode user",
                           .plan = plan_files,
                           .suggest = suggest_files};

}  // namespace nodeward::health
