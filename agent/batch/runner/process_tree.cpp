#include "agent/batch/runner/process_tree.hpp"

#include <unistd.h>

#include <csignal>
#include <set>

#include "agent/base/format.hpp"
#include "agent/base/text.hpp"

namespace nodeward::runner {
namespace {

std::optional<std::uint64_t> first_number(const std::string& text) {
  std::string_view rest = text;
  return parse_integer<std::uint64_t>(take_word(rest));
}

}  // namespace

ProcessTree::ProcessTree() {
  for (const bind::ProcessStat& process : bind::visible_processes())
    children_.emplace(process.parent, process.pid);
}

std::vector<pid_t> ProcessTree::below(pid_t ancestor) const {
  std::vector<pid_t> found{ancestor};
  // /proc is not read at one instant, so a reused pid could make a cycle. The count is therefore bounded.
  for (std::size_t at = 0; at < found.size() && found.size() <= children_.size(); ++at) {
    const auto [first, last] = children_.equal_range(found[at]);
    for (auto child = first; child != last; ++child) found.push_back(child->second);
  }
  std::erase(found, ancestor);
  return found;
}

double ProcessTree::memory_mb_below(pid_t ancestor, bool is_exact) const {
  std::uint64_t kb = 0;
  for (const pid_t pid : below(ancestor)) {
    const auto field = [&](const char* file, const char* key) {
      return first_number(bind::status_field(std::to_string(pid), key, file));
    };
    std::optional<std::uint64_t> its = is_exact ? field("smaps_rollup", "Pss_Anon") : std::nullopt;
    if (!its && is_exact) its = field("smaps_rollup", "Pss");  // before Linux 5.3
    kb += its ? *its : field("status", "RssAnon").value_or(0);
  }
  return static_cast<double>(kb) / 1024;
}

bool some_descendant_handles(int signal) {
  for (const pid_t pid : ProcessTree{}.below(::getpid())) {
    for (const char* key : {"SigCgt", "SigBlk"}) {
      const std::string mask = bind::status_field(std::to_string(pid), key);
      if ((std::strtoull(mask.c_str(), nullptr, 16) >> (signal - 1) & 1U) != 0) return true;
    }
  }
  return false;
}

void signal_descendants(int signal) {
  constexpr int kMaxRounds = 20;
  std::set<pid_t> reached;
  for (int round = 0; round < (signal == SIGSTOP || signal == SIGKILL ? kMaxRounds : 1); ++round) {
    const std::size_t before = reached.size();
    for (const pid_t pid : ProcessTree{}.below(::getpid())) {
      if (reached.insert(pid).second) ::kill(pid, signal);
    }
    if (reached.size() == before) return;
  }
}

void kill_session(pid_t leader, std::uint64_t leader_start_ticks, uid_t owner) {
  const auto namesake = bind::process_stat(std::to_string(leader));
  if (leader <= 0 || (namesake && namesake->start_ticks != leader_start_ticks)) return;
  if (namesake) ::kill(leader, SIGKILL);  // it may not have started its session or changed its user yet
  for (const bind::ProcessStat& process : bind::visible_processes()) {
    if (process.session == leader &&
        first_number(bind::status_field(std::to_string(process.pid), "Uid")) == owner)
      ::kill(process.pid, SIGKILL);
  }
}

}  // namespace nodeward::runner
