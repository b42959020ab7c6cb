// For volclava and OpenLava, which refuse affinity[]: takes it out of a job's -R before they read that.
#include "agent/batch/lsf_commands/esub.hpp"

#include <fcntl.h>

#include "agent/base/fd.hpp"
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/cli/verb.hpp"
#include "agent/cores/bind/task_environment.hpp"
#include "agent/lsf/resreq/requirement.hpp"
#include "agent/lsf/resreq/sections.hpp"
#include "agent/lsf/syntax/site_files.hpp"
#include "agent/ops/site/job_starter.hpp"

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

Result<> hand_to_job(const Environment& environment, std::string_view name, std::string_view value) {
  return append_setting(environment, "LSB_SUB_MODIFY_ENVFILE", formatted("{}=\"{}\"", name, value));
}

// A job that submits another must not pass its own binding on, even to a queue without our starter. An esub
// cannot remove a variable. But the job file begins by running $LSB_RCP3, which these schedulers never set
// themselves, so the `unset` goes there.
Result<> withdraw_inherited(const Environment& environment, bool sets_affinity) {
  Environment clean = environment;
  bind::withdraw_submitters_binding(clean);
  std::vector<std::string_view> names;
  for (std::string_view entry : environment.entries()) {
    const std::string_view name = take_until(entry, '=');
    if (clean.find(name) || !environment.find(name) || (sets_affinity && name == bind::kAffinityVariable))
      continue;
    NW_TRY(hand_to_job(environment, name, ""));
    names.push_back(name);
  }
  return names.empty() ? Ok{} : hand_to_job(environment, "LSB_RCP3", "unset LSB_RCP3 " + join(names, " "));
}

// Says nothing where this host cannot read lsb.queues.
void warn_of_queues_that_do_not_bind(const Environment& environment, std::string chosen) {
  const syntax::SiteFiles files{environment};
  const auto read = [&](std::string_view name) {
    return syntax::read_document(files.batch_file(name).value_or("")).value_or({});
  };
  if (chosen.empty()) chosen = environment.get("LSB_DEFAULTQUEUE");
  if (chosen.empty())
    chosen =
        syntax::find_value(read("lsb.params").lines_of("Parameters"), "DEFAULT_QUEUE").value_or("default");
  const syntax::Document queues = read("lsb.queues");
  if (queues.sections.empty()) return;
  std::vector<std::string> that_bind;
  for (const site::QueueStarter& queue : site::list_starters(queues)) {
    if (queue.names_nodeward()) that_bind.push_back(queue.queue);
  }
  for (const std::string_view queue : words(chosen)) {
    if (contains(that_bind, queue)) continue;
    warn_user(formatted(
        "queue {} lacks nodeward's JOB_STARTER, so this job will run unbound there. {}", quote(queue),
        that_bind.empty() ? "No queue has it."
                          : formatted("These queues have it: {}.", printable(join(that_bind, ", ")))));
  }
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

// Fails only for what the submitter must correct. After a fault of our own, bsub goes on as it would without
// us.
Result<> move_affinity(const Environment& environment) {
  const std::string parameters = read_file(environment.get("LSB_SUB_PARM_FILE")).value_or("");
  const std::string requirement = submitted_option(parameters, "LSB_SUB_RES_REQ");
  const bool is_bmod = submitted_option(parameters, "LSB_SUB_MODIFY") == "Y";
  resreq::BindingRequirement wanted;
  if (replace_all(lower(requirement), " ", "").find("affinity[") != std::string::npos)
    wanted =
        NW_TRY(resreq::parse_binding_requirement({&requirement, 1}, [](std::string_view /*warning*/) {}));
  if (is_bmod) return wanted.affinity ? Result<>{fail("a job's affinity cannot be changed")} : Ok{};
  const std::string rest = wanted.affinity ? NW_TRY(without_affinity(requirement)) : "";

  const Result<> written = [&]() -> Result<> {
    NW_TRY(withdraw_inherited(environment, wanted.affinity.has_value()));
    if (!wanted.affinity) return Ok{};
    warn_of_queues_that_do_not_bind(environment, submitted_option(parameters, "LSB_SUB_QUEUE"));
    NW_TRY(hand_to_job(environment, bind::kAffinityVariable,
                       to_string(resreq::Requirement{.affinity = wanted.affinity})));
    return append_setting(environment, "LSB_SUB_MODIFY_FILE",
                          "LSB_SUB_RES_REQ=" + (rest.empty() ? "SUB_RESET" : formatted("\"{}\"", rest)));
  }();
  if (!written) warn_user(written.error().message);
  return Ok{};
}

Result<Answer> run_esub(const Arguments& /*arguments*/, const Environment& environment) {
  if (!environment.find("LSB_SUB_PARM_FILE"))
    return fail("LSB_SUB_PARM_FILE is not set: only bsub runs this");
  if (environment.find(lsf_commands::kOwnBsubVariable)) return Answer{};  // it takes affinity[] as it is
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
