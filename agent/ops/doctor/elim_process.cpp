// Whether our ELIM is running on this host. A LIM keeps an ELIM's last values, so one that has stopped can
// leave a busy disk looking idle.
#include <thread>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/lsf/syntax/host_pattern.hpp"
#include "agent/ops/doctor/doctor.hpp"
#include "collectors/processes.hpp"

namespace nodeward::doctor {
namespace {

using collectors::ProcessStat;

// A sound process may be seen waiting for a disk, but not at each of these looks.
constexpr int kLooks = 10;
constexpr std::chrono::milliseconds kTimeBetweenLooks{100};

// Only a process's owner may read its `exe`, so this goes by the command line too. A script is its second
// word.
bool runs_program(const collectors::ProcessStat& process, const std::string& path) {
  if (process.has_ended || process.name != base_name(path)) return false;
  const std::string command_line = read_file(formatted("/proc/{}/cmdline", process.pid)).value_or("");
  std::vector<std::string_view> names = split(command_line, '\0');
  names.resize(2);
  const std::string program =
      replace_all(read_link(formatted("/proc/{}/exe", process.pid)).value_or(""), " (deleted)", "");
  names.emplace_back(program);
  return std::ranges::any_of(names, [&](std::string_view name) {
    return name.starts_with('/') && real_path(std::string{name}) == real_path(path);
  });
}

// Leaves out the helpers that such a process has forked.
std::vector<collectors::ProcessStat> find_running(const std::vector<collectors::ProcessStat>& all,
                                                  const std::string& path) {
  std::vector<collectors::ProcessStat> found;
  std::vector<pid_t> pids;
  for (const collectors::ProcessStat& process : all) {
    if (runs_program(process, path)) pids.push_back(found.emplace_back(process).pid);
  }
  std::erase_if(found,
                [&](const collectors::ProcessStat& process) { return contains(pids, process.parent); });
  return found;
}

// Empty while it can work.
std::string_view why_frozen_now(pid_t pid) {
  const std::string state = collectors::status_field(std::to_string(pid), "State");
  const std::string waits_in = read_attribute(formatted("/proc/{}/wchan", pid));
  if (state.starts_with('T')) return "is stopped";
  if (state.starts_with('t')) return "is held by a debugger";
  if (waits_in.find("freez") != std::string::npos || waits_in.find("refrigerator") != std::string::npos)
    return "is in a frozen cgroup";
  if (waits_in.ends_with("pipe_write")) return "waits for the LIM to read its lines";
  return state.starts_with('D') ? "hangs in the kernel" : "";
}

std::string_view why_frozen(pid_t pid) {
  for (int look = 1; look < kLooks; ++look) {
    if (why_frozen_now(pid).empty()) return "";
    std::this_thread::sleep_for(kTimeBetweenLooks);
  }
  return why_frozen_now(pid);
}

bool is_listed_server(const site::Installation& site) {
  return site.cluster &&
         std::ranges::any_of(syntax::rows_of(site.cluster->document, "Host"), [](const syntax::Row& row) {
           return syntax::same_host(row["HOSTNAME"], this_host_name()) && row["server"] != "0";
         });
}

}  // namespace

void examine_running_elim(const site::Installation& site, const std::string& path,
                          const Examination& report) {
  const std::string restart = "restart the LIM on this host";
  const std::vector<collectors::ProcessStat> all = collectors::visible_processes();
  const std::vector<collectors::ProcessStat> elims = find_running(all, path);
  for (const collectors::ProcessStat& elim : elims) {
    if (const std::string_view why = why_frozen(elim.pid); !why.empty()) {
      report.fault(formatted("the ELIM (pid {}) {}, so LSF keeps its old figures", elim.pid, why),
                   formatted("kill -CONT {}, or {}", elim.pid, restart));
    } else if (read_link(formatted("/proc/{}/exe", elim.pid)).value_or("").ends_with(" (deleted)")) {
      report.doubt(
          formatted("the ELIM (pid {}) was started before {} was replaced", elim.pid, printable(path)),
          restart);
    }
  }
  if (!elims.empty()) return;
  const bool has_lim = !find_running(all, *site.server_directory + "/lim").empty();
  if (!has_lim && !is_listed_server(site)) return;  // a submission host needs neither
  if (!collectors::process_stat("1"))
    return report.doubt("/proc hides other users' processes, so the ELIM may not be running",
                        "run this as root");
  report.fault(formatted("no ELIM is running, so LSF does not know this host's disk load{}",
                         has_lim ? "" : "; nor is a LIM"),
               has_lim ? restart + "; its log says why the ELIM ended" : "start LSF on this host");
}

}  // namespace nodeward::doctor
