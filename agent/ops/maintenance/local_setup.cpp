#include "agent/ops/maintenance/local_setup.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/base/text_file.hpp"
#include "agent/base/trust.hpp"
#include "agent/batch/net/client.hpp"
#include "agent/lsf/settings/nodeward_conf.hpp"
#include "agent/lsf/settings/site_resources.hpp"
#include "agent/lsf/syntax/encoding.hpp"
#include "agent/lsf/syntax/site_files.hpp"
#include "agent/ops/maintenance/remote_step.hpp"
#include "agent/ops/maintenance/script_warnings.hpp"

namespace nodeward::maintenance {
namespace {

constexpr std::size_t kLargestScriptBytes = std::size_t{256} * 1024;
constexpr int kDeepestStage = 32;
constexpr std::chrono::hours kPackingLimit{1};

// Empty for a user with no home.
std::string default_directory(const Environment& environment) {
  std::string state = environment.get(net::kDirectoryVariable);
  if (state.empty())
    state = ::geteuid() == 0 ? std::string{net::kSharedState} : net::users_state_directory(environment);
  return state.empty() ? "" : state + "/maintenance";
}

Result<std::string> read_script(const std::string& path) {
  Result<std::string> bytes = read_file(path, kLargestScriptBytes);
  if (!bytes && bytes.error().code == EFBIG)
    return fail("{} is larger than 256 KiB; put large files in a directory for --stage", printable(path));
  std::string script = NW_TRY(std::move(bytes));
  // A script that was saved on Windows would not even start. Any other is left alone: it may carry an
  // archive.
  const bool is_from_windows = is_utf16(script) || script.starts_with("\ufeff") ||
                               script.ends_with("\n\x1a") ||
                               std::string_view{script}.substr(0, script.find('\n')).ends_with('\r');
  if (is_from_windows) script = NW_TRY(syntax::normalise_text(script).within(printable(path)));
  if (trim(script).empty()) return fail("{} is empty", printable(path));
  return script;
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
  site.administrators_ = settings::SiteResources::read(files).administrators;
  const syntax::Document document = syntax::read_documents(files.nodeward_confs());
  settings::NodewardConf config = settings::parse_nodeward_conf(document, {settings::Scope::maintenance});
  // Any mistake of the file's syntax stops a rollout, because a lost line could have replaced `reboot`.
  NW_TRY(config.check_no_mistakes());
  for (const syntax::Line& line : document.loose_lines) {
    if (settings::is_maintenance_key(line.text)) NW_TRY(site.trust(absolute_path(line.path)));
  }
  NW_TRY(settings::override_maintenance_keys(config, environment));
  const settings::MaintenanceSettings& given = config.maintenance;
  const auto or_default = [](const std::string& value, const std::string& usual) {
    return value.empty() ? usual : value;
  };

  const std::string directory = or_default(given.directory, default_directory(environment));
  if (directory.empty()) return fail("there is no directory for the record; set MAINTAIN_DIR or HOME");
  site.store = RolloutStore{absolute_path(directory)};
  RolloutSettings& chosen = site.settings;
  chosen.host_directory = absolute_path(or_default(given.host_directory, site.store.directory() + "/hosts"));
  chosen.reboot_command = or_default(given.reboot_command, chosen.reboot_command);
  chosen.boot_id_file = or_default(given.boot_id_file, chosen.boot_id_file);
  if (const std::vector<std::string_view> remote = words(given.remote_command); !remote.empty())
    chosen.remote_command.assign(remote.begin(), remote.end());
  chosen.poll_seconds = given.poll_seconds.value_or(chosen.poll_seconds);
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
  payload.shell = strict_shell_for(script);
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
