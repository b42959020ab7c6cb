// Daemons that are not running. It reads no command line, because that waits for a process that is stuck.
#include <set>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "collectors/health/check.hpp"
#include "collectors/health/users.hpp"
#include "collectors/processes.hpp"

namespace nodeward::health {
namespace {

constexpr std::size_t kLongestProcessName = 15;  // the kernel cuts the rest
constexpr std::string_view kUsualDaemons =
    "sshd lim res sbatchd slurmd munged sssd chronyd ntpd automount mmfsd";

struct Daemon {
  std::string pid;
  std::string name;
  uid_t uid = 0;
};

std::optional<Daemon> read_daemon(const std::string& pid, std::string_view status) {
  const auto field = [&](std::string_view key) { return collectors::field_of(status, key); };
  const std::vector<std::string_view> uids = words(field("Uid"));  // real, effective...
  const auto uid = uids.size() > 1 ? parse_integer<uid_t>(uids[1]) : std::nullopt;
  if (!uid || field("State").starts_with('Z')) return std::nullopt;
  return Daemon{pid, std::string{field("Name")}, *uid};
}

std::vector<Daemon> all_daemons(Inspection& node) {
  std::vector<Daemon> all;
  for (const std::string& pid : node.list("/proc")) {
    // A process may end, or be hidden from us, at any moment.
    const std::string status =
        is_digits(pid) ? read_attribute(formatted("{}/proc/{}/status", node.root(), pid)) : "";
    if (auto daemon = read_daemon(pid, status)) all.push_back(std::move(*daemon));
  }
  return all;
}

bool has_name(const Daemon& daemon, const Rule& rule) {
  return matches_glob(rule.names_one() ? rule.item.substr(0, kLongestProcessName) : rule.item, daemon.name);
}

// `all` is filled by the first rule that needs it.
void check_process(Inspection& node, const Rule& rule, std::optional<std::vector<Daemon>>& all) {
  const Result<uid_t> uid = rule.user.empty() ? 0 : uid_of(node, rule.user);
  if (!uid) return node.unknown(rule.item, uid.error().message);
  const auto counts = [&](const Daemon& daemon) {
    return has_name(daemon, rule) && (rule.user.empty() || daemon.uid == *uid);
  };
  const auto least = static_cast<std::size_t>(rule.count.value_or(1));
  auto& known = node.memory<std::vector<std::string>>("process " + rule.item);
  std::erase_if(known, [&](const std::string& pid) {
    const auto daemon = read_daemon(pid, node.read(formatted("/proc/{}/status", pid)));
    return !daemon || !counts(*daemon);
  });
  if (known.size() >= least) return;

  if (!all) all = all_daemons(node);
  known.clear();
  std::set<std::string> other_users;
  for (const Daemon& daemon : *all) {
    if (counts(daemon) && known.size() < least) known.push_back(daemon.pid);
    if (!counts(daemon) && has_name(daemon, rule)) other_users.insert(std::to_string(daemon.uid));
  }
  if (known.size() >= least) return;
  if (node.root().empty() ? std::ranges::count(*all, "1", &Daemon::pid) == 0 : all->empty())
    return node.unknown(rule.item, "/proc does not show other users' processes");
  const std::string expected = (least > 1 ? formatted("{} running", least) : "it running") +
                               (rule.user.empty() ? "" : " as " + rule.user);
  const std::string found = !known.empty()        ? std::to_string(known.size())
                            : other_users.empty() ? "none"
                                                  : "it only as uid " + join(other_users, ", ");
  // A daemon that is being restarted is back in a moment.
  node.root().empty() ? node.suspect(rule.item, expected, found) : node.fault(rule.item, expected, found);
}

std::vector<Step> plan_processes(Inspection& /*node*/, const Rules& rules) {
  const auto run = [rules](Inspection& node) {
    std::optional<std::vector<Daemon>> all;
    for (const Rule& rule : rules) check_process(node, rule, all);
  };
  return rules.empty() ? std::vector<Step>{} : std::vector<Step>{{.run = run, .is_fault_to_hang = false}};
}

Result<> understand_process(Rule& rule) {
  if (rule.item.starts_with('/')) rule.item = std::string{base_name(rule.item)};
  if (rule.ignores) return Ok{};
  if (rule.item.empty()) return fail("ITEM is empty; write the daemon's name as `ps -e` shows it");
  if (rule.item.find_first_of(" ,") != std::string::npos || rule.item.ends_with(".service"))
    return fail("{} is not one process's name; write it as `ps -e` shows it", quote(rule.item));
  return Ok{};
}

// Only a system user's process is taken for a daemon.
Suggestions suggest_processes(Inspection& node) {
  constexpr uid_t kFirstOrdinaryUid = 1000;
  const std::vector<Daemon> all = all_daemons(node);
  Suggestions rows;
  for (const std::string_view name : words(kUsualDaemons)) {
    uid_t uid = kFirstOrdinaryUid;
    for (const Daemon& daemon : all) uid = daemon.name == name ? std::min(uid, daemon.uid) : uid;
    if (uid < kFirstOrdinaryUid) rows.push_back({std::string{name}, "user=" + name_of(node, uid)});
  }
  return rows;
}

}  // namespace

constexpr Check kProcessCheck{.name = "process",
                              .item = Check::Item::pattern,
                              .expectations = "count user up name",
                              .plan = plan_processes,
                              .understand = understand_process,
                              .suggest = suggest_processes};

}  // namespace nodeward::health
