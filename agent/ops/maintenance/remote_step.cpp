#include "agent/ops/maintenance/remote_step.hpp"

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::maintenance {
namespace {

constexpr std::string_view kRemoteScript =
#include "remote_step.inc"
    ;
constexpr int kPassedStatus = 70;        // the others follow, in the order of Verdict
constexpr int kShortestTrySeconds = 10;  // of a check, however short the time for retrying it
constexpr std::size_t kLongestDetail = 200;

// In short lines, as schedulers read a script a line at a time.
std::string to_base64(std::string_view bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    const std::string_view group = bytes.substr(at, 3);
    std::size_t bits = 0;
    for (std::size_t i = 0; i < 3; ++i)
      bits = bits << 8U | (i < group.size() ? static_cast<unsigned char>(group[i]) : 0U);
    if (at % 57 == 0) text += '\n';
    for (std::size_t i = 0; i < 4; ++i)
      text += i <= group.size() ? kDigits[(bits >> (18 - 6 * i)) % 64] : '=';
  }
  return text;
}

std::string program_with(const std::vector<std::pair<std::string_view, std::string>>& variables) {
  std::string program;
  for (const auto& [name, value] : variables) program += formatted("{}={}\n", name, shell_word(value));
  return program.append(kRemoteScript);
}

std::string function_of(Step step) {
  if (step == Step::waiting) return "probe";
  if (step == Step::staging) return "stage";
  if (step == Step::script) return "script";
  return step == Step::rebooting ? "reboot" : "check";
}

// The inverse of failed_with() in remote_step.sh.
std::optional<int> script_status_in(int status) {
  constexpr int kBase = 80;
  constexpr int kShellsOwn = 120;  // and 121: the shell's 126 and 127
  if (status > kBase && status < kShellsOwn) return status - kBase;
  return status == kShellsOwn || status == kShellsOwn + 1 ? std::optional{status + 6} : std::nullopt;
}

// For a scheduler that brings back only the exit status.
std::string plain_detail(Step step, Verdict verdict) {
  if (step == Step::waiting && verdict == Verdict::failed)
    return "it cannot read the --stage directory, or has other files there; all hosts must share it";
  if (verdict == Verdict::interrupted) return "the script was interrupted";
  if (verdict == Verdict::failed || step == Step::checking)
    return formatted("the {} failed", function_of(step));
  return step == Step::rebooting ? "its boot id is still the old one" : "";
}

}  // namespace

std::optional<Verdict> usual_verdict(const RolloutPlan& plan, Step step, bool is_repeat) {
  if (!plan.terms.counts_failed_jobs) return std::nullopt;
  if (step == Step::script && (plan.reboots || plan.payload.ends_in_reboot)) return Verdict::wants_reboot;
  return step == Step::rebooting && !is_repeat ? Verdict::not_yet : Verdict::passed;
}

backends::RemoteReply with_plain_status(backends::RemoteReply reply, std::optional<Verdict> usual) {
  if (usual && reply.status == 0) reply.status = kPassedStatus + static_cast<int>(*usual);
  return reply;
}

std::string write_remote_step(const RolloutPlan& plan, const HostProgress& host, const StagedFiles& staged,
                              std::optional<Verdict> usual) {
  return program_with({{"step", function_of(host.step)},
                       {"usual", std::to_string(usual ? kPassedStatus + static_cast<int>(*usual) : 0)},
                       {"shell", join(plan.payload.shell, " ")},
                       {"reboots", plan.reboots ? "1" : "0"},
                       {"home", plan.settings.host_directory},
                       {"rollout", plan.id},
                       {"host", host.host},
                       {"attempt", std::to_string(host.attempt)},
                       {"retries", std::to_string(host.retries)},
                       {"boot_id_file", replace_all(plan.settings.boot_id_file, "%h", host.host)},
                       {"reboot_command", plan.settings.reboot_command},
                       {"reboots_unseen", plan.payload.reboots_unseen ? "1" : "0"},
                       {"check_base64", to_base64(plan.check)},
                       {"check_seconds", std::to_string(std::max(plan.check_seconds, kShortestTrySeconds))},
                       {"source", staged.source},
                       {"checksum", plan.payload.stage_checksum},
                       {"script_base64", to_base64(staged.script)}});
}

std::string write_recall_program(const RolloutPlan& plan, const HostProgress& host) {
  return formatted("cat {}/{}/answer\n", shell_word(directory_name(log_on_host(plan, host.host))),
                   host.attempt);
}

std::string write_checksum_program(const std::string& directory) {
  return program_with({{"step", "checksum"}, {"source", directory}});
}

Duration reply_time_limit(const RolloutPlan& plan, Step step) {
  constexpr int kMarginSeconds = 60;
  if (step == Step::rebooting) return std::chrono::seconds{kMarginSeconds};
  if (step == Step::checking) return std::chrono::seconds{plan.check_seconds + kMarginSeconds};
  return std::chrono::seconds{step == Step::script ? plan.script_seconds
                                                   : plan.return_seconds + kMarginSeconds};
}

StepResult read_reply(Step step, const backends::RemoteReply& reply) {
  std::string_view output = reply.output;
  if (output.ends_with('\n')) output.remove_suffix(1);
  const std::size_t last_line = output.rfind('\n') + 1;
  StepResult finding{.detail = printable(trim(output.substr(last_line, kLongestDetail)))};
  const std::optional<int> script_status = script_status_in(reply.status.value_or(0));
  const int position =
      script_status ? static_cast<int>(Verdict::failed) : reply.status.value_or(0) - kPassedStatus;
  if (position < 0 || position >= static_cast<int>(Verdict::no_answer)) {
    if (finding.detail.empty()) finding.detail = formatted("ended with status {}", reply.status.value_or(0));
    return finding;
  }
  finding.verdict = static_cast<Verdict>(position);
  if (output.empty()) finding.detail = plain_detail(step, finding.verdict);
  if (output.empty() && script_status) finding.detail += formatted(" with status {}", *script_status);
  finding.log = output.substr(0, last_line > 0 ? last_line - 1 : 0);
  return finding;
}

std::string log_on_host(const RolloutPlan& plan, const std::string& host) {
  return formatted("{}/{}/{}/log", plan.settings.host_directory, plan.id, host);
}

}  // namespace nodeward::maintenance
