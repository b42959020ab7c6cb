#include "agent/ops/maintenance/local_setup.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/base/trust.hpp"
#include "agent/batch/net/client.hpp"
#include "agent/lsf/syntax/encoding.hpp"
#include "agent/lsf/syntax/site_files.hpp"
#include "agent/ops/maintenance/remote_step.hpp"
#include "elim/site.hpp"

namespace nodeward::maintenance {
namespace {

constexpr std::size_t kLargestScriptBytes = std::size_t{256} * 1024;
constexpr auto kMaintenanceKeys =
    std::to_array<std::string_view>({"MAINTAIN_DIR", "MAINTAIN_HOST_DIR", "MAINTAIN_REBOOT_COMMAND",
                                     "MAINTAIN_BOOT_ID_FILE", "MAINTAIN_REMOTE_COMMAND", "MAINTAIN_POLL"});
constexpr int kDeepestStage = 32;
constexpr std::chrono::hours kPackingLimit{1};

// Empty for a user with no home.
std::string default_directory(const Environment& environment) {
  std::string state = environment.get(net::kDirectoryVariable);
  if (state.empty())
    state = ::geteuid() == 0 ? std::string{net::kSharedState} : net::users_state_directory(environment);
  return state.empty() ? "" : state + "/maintenance";
}

// A script saved on Windows would not even start. Any other is left alone: it may carry an archive.
Result<std::string> read_script(const std::string& path) {
  Result<std::string> bytes = read_file(path, kLargestScriptBytes);
  if (!bytes && bytes.error().code == EFBIG)
    return fail("{} is larger than 256 KiB; put large files in a directory for --stage", printable(path));
  std::string script = NW_TRY(std::move(bytes));
  if (trim(script).empty()) return fail("{} is empty", printable(path));
  std::string_view rest = script;
  const bool is_marked =
      contains(std::string_view{"\xEF\xFE\xFF"}, script.front()) || script.ends_with("\n\x1a");
  if (!is_marked && !take_until(rest, '\n').ends_with('\r')) return script;
  return syntax::normalise_text(script).within(printable(path));
}

// The words of a shell script's last command, leaving out a closing `exit` or `sleep`.
std::vector<std::string> last_command(std::string_view script) {
  std::vector<std::string> last;
  for (const std::string_view line : split(script, '\n')) {
    const std::string code = replace_all(line.substr(0, line.find(" #")), "&&", ";");
    if (trim(code).starts_with('#')) continue;
    for (const std::string_view command : split(code, ';')) {
      std::vector<std::string_view> parts = words(command);
      if (!parts.empty() && parts.front() == "exec") parts.erase(parts.begin());
      if (!parts.empty() && parts.front() != "exit" && parts.front() != "sleep")
        last = {parts.begin(), parts.end()};
    }
  }
  return last;
}

// Whether some command puts other directories ahead of ours.
bool changes_path(std::string_view script) {
  for (const std::string_view line : split(script, '\n')) {
    for (const std::string_view word : words(line.substr(0, line.find('#')))) {
      const std::string value = replace_all(replace_all(word, "\"", ""), "{", "");
      if (value.starts_with("PATH=") && !value.starts_with("PATH=$PATH")) return true;
    }
  }
  return false;
}

void look_for_reboot(std::string_view script, ScriptAndFiles& payload) {
  const std::vector<std::string> command = last_command(script);
  const std::size_t at = command.size() > 1 && command.front() == "sudo" ? 1 : 0;
  const std::string_view program = command.empty() ? "" : base_name(command[at]);
  payload.ends_in_reboot = program == "reboot" || (program == "shutdown" && contains(command, "-r")) ||
                           (program == "systemctl" && contains(command, "reboot"));
  payload.reboots_unseen = payload.ends_in_reboot && (command.front() != "reboot" || changes_path(script));
}

}  // namespace

Result<LocalSetup> LocalSetup::read(const Environment& environment) {
  const syntax::SiteFiles files{environment};
  LocalSetup site;
  site.administrators_ = elim::Site::read(files).administrators;
  std::vector<syntax::Line> lines;
  if (const auto path = files.nodeward_conf()) {
    const syntax::Document document = NW_TRY(syntax::read_document(*path));
    // A line that was lost could have been the stand-in for `reboot`.
    if (!document.faults.empty()) return document.faults.front();
    for (const syntax::Line& line : document.loose_lines) {
      if (!lower(line.text).starts_with("maintain")) continue;
      const std::string key = NW_TRY(syntax::parse_assignment(line)).key;
      if (std::ranges::none_of(kMaintenanceKeys, [&](auto known) { return equal_ignoring_case(key, known); }))
        return line.fault("unknown key {}{}", quote(key), suggest(key, kMaintenanceKeys));
      NW_TRY(site.trust(absolute_path(line.where.substr(0, line.where.rfind(':')))));
      lines.push_back(line);
    }
  }
  const auto value = [&](std::string_view key, const std::string& usual) {
    std::string text = environment.get(key);
    if (text.empty()) text = syntax::find_value(lines, key).value_or("");
    return trim(text).empty() ? usual : text;
  };

  RolloutSettings& settings = site.settings;
  const std::string directory = value("MAINTAIN_DIR", default_directory(environment));
  if (directory.empty()) return fail("there is no directory for the record; set MAINTAIN_DIR or HOME");
  site.store = RolloutStore{absolute_path(directory)};
  settings.host_directory = absolute_path(value("MAINTAIN_HOST_DIR", site.store.directory() + "/hosts"));
  settings.reboot_command = value("MAINTAIN_REBOOT_COMMAND", settings.reboot_command);
  settings.boot_id_file = value("MAINTAIN_BOOT_ID_FILE", settings.boot_id_file);
  const std::string remote = value("MAINTAIN_REMOTE_COMMAND", join(settings.remote_command, " "));
  const std::vector<std::string_view> remote_words = words(remote);
  settings.remote_command.assign(remote_words.begin(), remote_words.end());
  const std::string poll = value("MAINTAIN_POLL", formatted("{}", settings.poll_seconds));
  settings.poll_seconds = parse_number(poll).value_or(0);
  if (settings.poll_seconds < 0.05 || settings.poll_seconds > 20)
    return fail("MAINTAIN_POLL takes from 0.05 to 20 seconds, not {}", quote(poll));
  // Whoever can change the record can have root run anything.
  if (exists(site.store.directory())) NW_TRY(site.trust(site.store.directory()));
  return site;
}

Result<> LocalSetup::prepare_store() const {
  if (!exists(store.directory())) NW_TRY(make_directory(store.directory(), 0700));
  return trust(store.directory());
}

Result<> LocalSetup::trust(const std::string& path) const {
  if (::geteuid() != 0) return Ok{};
  return check_only_administrators_can_change(path, administrators_).within("not safe for root to use");
}

Result<> LocalSetup::trust_tree(const std::string& path, int depth) const {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return fail_errno("{}", printable(path));
  NW_TRY(trust(path));
  if (S_ISREG(status.st_mode) && depth > 0) return Ok{};
  if (!S_ISDIR(status.st_mode))
    return fail("{} is not a directory{}", printable(path), depth > 0 ? " or a plain file" : "");
  if ((status.st_mode & S_IWOTH) != 0) return fail("others can add files to {} (chmod o-w)", printable(path));
  if (depth == kDeepestStage)
    return fail("{} is nested too deeply, or a link leads in a circle", printable(path));
  for (const std::string& name : list_directory(path))
    NW_TRY(trust_tree(formatted("{}/{}", path, name), depth + 1));
  return Ok{};
}

Result<std::string> LocalSetup::inspect_payload(RolloutPlan& plan) const {
  ScriptAndFiles& payload = plan.payload;
  if (exists(payload.script_path)) NW_TRY(trust(payload.script_path));
  std::string script = NW_TRY(read_script(payload.script_path));
  look_for_reboot(script, payload);
  if (payload.stage_path.empty()) return script;
  NW_TRY(trust_tree(payload.stage_path, 0));
  const ProgramRunner runner{Environment{plan.environment}, kPackingLimit};
  const ProgramResult exit = NW_TRY(runner.run({"/bin/sh"}, write_checksum_program(payload.stage_path)));
  if (exit.status != 0 || !exit.errors.empty())
    return fail("cannot read {}: {}", printable(payload.stage_path), exit.complaint());
  payload.stage_checksum = trim(exit.output);
  return script;
}

Result<> LocalSetup::keep_payload(RolloutPlan& plan, std::string_view script) const {
  ++plan.payload.edition;
  NW_TRY(make_directory(store.files_of(plan), 0700));
  if (plan.terms.delivers_files && !plan.payload.stage_path.empty()) {
    const ProgramRunner runner{Environment{plan.environment}, kPackingLimit};
    const std::string archive = store.archive_path(plan);
    NW_TRY(
        runner.output_of({"tar", "-c", "--dereference", "-f", archive, "-C", plan.payload.stage_path, "."}));
    NW_TRY(runner.output_of({"sync", archive}));
  }
  return replace_file(store.script_path(plan), script, 0600, Sync::yes);
}

}  // namespace nodeward::maintenance
