// For volclava and OpenLava, which refuse affinity[]: takes it out of a job's -R before they read that.
#include "agent/commands/esub.hpp"

#include <fcntl.h>

#include "agent/base/fd.hpp"
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/cli/verb.hpp"
#include "agent/resreq/requirement.hpp"
#include "agent/resreq/sections.hpp"

namespace nodeward::cli {
namespace {

constexpr int kUsualAbortStatus = 97;

// Empty where the option was not given.
std::string submitted_option(std::string_view parameters, std::string_view name) {
  for (std::string_view line : split(parameters, '\n')) {
    if (take_until(line, '=') != name) continue;
    if (line.size() >= 2 && line.starts_with('"')) line = line.substr(1, line.size() - 2);
    return replace_all(line, "\\\"", "\"");
  }
  return "";
}

Result<> append_setting(const Environment& environment, std::string_view file_variable,
                        const std::string& line) {
  const std::string path = environment.get(file_variable);
  const Fd file{::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600)};
  if (!file) return fail_errno("cannot write {} {}", file_variable, quote(path));
  return write_all(file.get(), line + "\n");
}

Result<> hand_to_job(const Environment& environment, const std::string& affinity) {
  return append_setting(environment, "LSB_SUB_MODIFY_ENVFILE",
                        formatted("NODEWARD_AFFINITY=\"{}\"", affinity));
}

Result<std::string> without_affinity(const std::string& requirement) {
  const std::vector<resreq::Section> sections = NW_TRY(resreq::split_sections(requirement));
  std::vector<std::string_view> kept;
  for (std::size_t i = 0; i < sections.size(); ++i) {
    const std::size_t end = i + 1 < sections.size() ? sections[i + 1].start : requirement.size();
    std::string_view text =
        trim(std::string_view{requirement}.substr(sections[i].start, end - sections[i].start));
    if (text.ends_with("&&")) text = trim(text.substr(0, text.size() - 2));
    if (sections[i].kind != resreq::SectionKind::affinity) kept.push_back(text);
  }
  // The value ends at its first double quote, escaped or not.
  return replace_all(join(kept, " "), "\"", "'");
}

Result<> move_affinity(const Environment& environment) {
  const std::string parameters = NW_TRY(read_file(environment.get("LSB_SUB_PARM_FILE")));
  const std::string requirement = submitted_option(parameters, "LSB_SUB_RES_REQ");
  resreq::BindingRequirement wanted;
  if (replace_all(lower(requirement), " ", "").find("affinity[") != std::string::npos)
    wanted =
        NW_TRY(resreq::parse_binding_requirement({&requirement, 1}, [](std::string_view /*warning*/) {}));
  if (!wanted.affinity) {
    // A job that submits another must not pass its own binding on. An empty value cannot be written.
    const auto own = environment.find("NODEWARD_JOB_AFFINITY");
    return own && own == environment.find("NODEWARD_AFFINITY") ? hand_to_job(environment, " ") : Ok{};
  }
  if (submitted_option(parameters, "LSB_SUB_MODIFY") == "Y")
    return fail("a job's affinity cannot be changed");
  const std::string rest = NW_TRY(without_affinity(requirement));
  NW_TRY(hand_to_job(environment, to_string(resreq::Requirement{.affinity = wanted.affinity})));
  return append_setting(environment, "LSB_SUB_MODIFY_FILE",
                        "LSB_SUB_RES_REQ=" + (rest.empty() ? "SUB_RESET" : formatted("\"{}\"", rest)));
}

Result<Answer> run_esub(const Arguments& /*arguments*/, const Environment& environment) {
  if (!environment.find("LSB_SUB_PARM_FILE"))
    return fail("LSB_SUB_PARM_FILE is not set: only bsub runs this");
  if (environment.find(commands::kOwnBsubVariable)) return Answer{};  // it takes affinity[] as it is
  const Result<> moved = move_affinity(environment);
  if (moved) return Answer{};
  complain("nodeward", moved.error().message);
  return Answer{.status =
                    parse_integer<int>(environment.get("LSB_SUB_ABORT_VALUE")).value_or(kUsualAbortStatus)};
}

}  // namespace

constexpr Verb kEsub{
    .summary = "as volclava's esub, move affinity[] from -R to the job",
    .command =
        {.name = "nodeward esub",
         .introduction =
             "Usage: nodeward esub\n"
             "Run by bsub as an esub. Moves the affinity[] section of -R, which volclava and OpenLava\n"
             "refuse, into the job's NODEWARD_AFFINITY. A malformed section stops the submission."},
    .run = run_esub,
    .status_on_error = kBadInput};

}  // namespace nodeward::cli
