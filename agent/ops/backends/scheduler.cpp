#include "agent/ops/backends/scheduler.hpp"

#include <array>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::backends {
namespace {

constexpr auto kKeptVariables = std::to_array<std::string_view>(
    {"PATH=", "HOME=", "USER=", "LOGNAME=", "TZ=", "LD_LIBRARY_PATH=", "XDG_RUNTIME_DIR=", "XDG_STATE_HOME=",
     "SSH_AUTH_SOCK=", "KRB5CCNAME=", "LSF_", "EGO_",
     "SLURM_CONF=", "SLURM_CONF_SERVER=", "NODEWARD_DIR=", "MAINTAIN_"});

// Whether the command is on the PATH and is not ours. Ours are symbolic links to `nodeward`.
bool has_foreign_command(const std::string& name, const Environment& environment) {
  const auto path = find_program(name, environment);
  return path && base_name(read_link(*path).value_or("")) != "nodeward";
}

}  // namespace

Result<std::string> Scheduler::deliver(const Target& /*target*/, const std::string& /*path*/) {
  return fail("this scheduler does not deliver files");
}

Result<ProgramResult> Scheduler::run_now(const std::string& /*host*/, const std::string& /*program*/) {
  return fail("this scheduler runs only jobs");
}

std::optional<RolloutClose> find_rollout_close(std::string_view comment) {
  comment.remove_prefix(std::min(comment.find(kTagPrefix), comment.size()));
  if (comment.size() <= kTagPrefix.size() || !is_digit(comment[kTagPrefix.size()])) return std::nullopt;
  RolloutClose close{std::string{take_until(comment, ':').substr(kTagPrefix.size())}};
  const std::size_t mark = comment.find(kFailureMark);
  close.has_failed = mark != std::string_view::npos;
  close.reason = trim(comment.substr(close.has_failed ? mark + kFailureMark.size() : 0));
  if (close.reason.ends_with('"')) close.reason.pop_back();
  return close;
}

// Some Slurm sites ship scripts with LSF's names, but none called badmin.
bool has_real_lsf(const Environment& environment) { return has_foreign_command("badmin", environment); }

Result<SchedulerKind> choose_scheduler(const std::optional<std::string>& name,
                                       const Environment& environment) {
  if (name) {
    const SchedulerKind kind = NW_TRY(settings::parse_scheduler_name(*name));
    return is_lsf(kind) ? SchedulerKind::ibm_lsf : kind;
  }
  if (!environment.get("NODEWARD_DIR").empty()) return SchedulerKind::nodeward;
  const bool has_lsf = has_real_lsf(environment);
  const bool has_slurm = has_foreign_command("scontrol", environment) &&
                         (environment.find("SLURM_CONF") || environment.find("SLURM_CONF_SERVER") ||
                          exists("/etc/slurm/slurm.conf") || exists("/run/slurm/conf/slurm.conf"));
  if (has_lsf && has_slurm) return fail("both LSF and Slurm are here; choose one with --scheduler");
  if (has_lsf) return SchedulerKind::ibm_lsf;
  return has_slurm ? SchedulerKind::slurm : SchedulerKind::nodeward;
}

Environment scheduler_environment(const Environment& environment) {
  std::vector<std::string> kept{"LC_ALL=C"};
  for (const std::string& entry : environment.entries()) {
    if (std::ranges::any_of(kKeptVariables, [&](std::string_view start) { return entry.starts_with(start); }))
      kept.push_back(entry);
  }
  return Environment{std::move(kept)};
}

std::unique_ptr<Scheduler> make_scheduler(SchedulerKind kind, const Access& access) {
  if (is_lsf(kind)) return make_lsf(access);
  return kind == SchedulerKind::slurm ? make_slurm(access) : make_own(access);
}

}  // namespace nodeward::backends
