#include "agent/batch/runner/job_setup.hpp"

#include <unistd.h>

#include "agent/base/environment.hpp"
#include "agent/base/text.hpp"
#include "agent/cores/bind/job_gpus.hpp"
#include "agent/cores/bind/lsf_job.hpp"
#include "agent/cores/bind/task_environment.hpp"

namespace nodeward::runner {
namespace {

// Linux takes no argument or variable longer than 128 KiB.
constexpr std::size_t kLongestString = 100'000;

// Whether a shell would run just one program for this text. When in doubt, it says no.
bool runs_one_program(std::string_view text, const Environment& environment) {
  constexpr std::string_view kShellWords =
      ". : alias bg break case cd command continue eval exec exit export fg for getopts hash if jobs kill "
      "local read "
      "readonly return set shift source time times trap type ulimit umask unalias unset until wait while "
      // These are bash's, which is sh on RHEL.
      "[[ bind builtin caller compgen complete coproc declare dirs disown enable function help history let "
      "mapfile popd pushd readarray select shopt typeset";
  std::string_view rest = text;
  const std::string_view first = take_word(rest);
  if (first.find_first_of("=$!{<>#\\") != std::string_view::npos || contains(words(kShellWords), first))
    return false;
  // A function that bash has exported. Its name ends in %% or, on RHEL 7, in ().
  const std::string function = "BASH_FUNC_" + replace_all(replace_all(first, "'", ""), "\"", "");
  if (environment.find(function + "%%") || environment.find(function + "()")) return false;
  for (char quote = 0; !text.empty(); text.remove_prefix(1)) {
    const char c = text.front();
    if (c == '\\' && quote != '\'' && text.size() > 1) {
      text.remove_prefix(1);
    } else if (c == quote || (quote == 0 && (c == '"' || c == '\''))) {
      quote = c == quote ? '\0' : c;
    } else if (quote == 0 && contains(std::string_view{";&|()`#\n"}, c)) {
      return false;
    }
  }
  return !first.empty();
}

class SetupMaker {
 public:
  SetupMaker(protocol::Start start, const Spool& spool)
      : start_(std::move(start)),
        key_{start_.control.run, start_.role, start_.task},
        spool_(spool),
        environment_(std::move(start_.payload.environment)) {}

  JobSetup make(const HostJobSettings& host_settings) {
    name_the_job();
    name_its_hosts();
    name_its_gpus();
    for (const auto& [name, value] : host_settings.variables) set(name, value);
    for (const auto& [name, value] : host_settings.defaults) {
      if (!environment_.find(name)) set(name, value);
    }
    if (start_.role == protocol::Start::Role::job) guide_open_mpi();
    RunSpec& run_spec = setup_.run_spec;
    run_spec.command = command();
    run_spec.boot_id = host_settings.boot_id;
    if (!host_settings.cgroups.empty())
      run_spec.cgroup = formatted("{}/job.{}", host_settings.cgroups, key_.name());
    if (start_.role == protocol::Start::Role::job && start_.submission.spec.output.path.empty())
      run_spec.spooled_output = spooled_output(host_settings);
    start_.payload.text.clear();
    start_.payload.environment = environment_.entries();
    run_spec.start = std::move(start_);
    return std::move(setup_);
  }

 private:
  // What a job inherits may be another job's, so a variable that does not apply is removed.
  void set(std::string_view name, std::string_view value) {
    if (value.empty() || value.size() > kLongestString) return environment_.unset(name);
    environment_.set(name, value);
  }

  std::string add_file(std::string_view suffix, std::string text) {
    if (text.empty()) return "";
    return setup_.files.emplace_back(spool_.job_path(key_, suffix), std::move(text)).first;
  }

  void name_the_job() {
    const protocol::JobSpec& spec = start_.submission.spec;
    const protocol::JobId& id = key_.run.job;
    const auto path_of = [&](const protocol::Stream& stream) {
      return stream.path.empty() ? "" : job_path(stream.path, spec, id, start_.shares);
    };
    bind::withdraw_binding(environment_);
    bind::withdraw_submitters_binding(environment_);
    set(bind::kHostVariable, start_.host);
    set("LSB_JOBID", std::to_string(id.number));
    set("LSB_JOBINDEX", std::to_string(id.index));
    set("LSB_JOBINDEX_END", spec.array.empty() ? "" : std::to_string(spec.array.back().last));
    set("LSB_JOBINDEX_STEP", spec.array.empty() ? "" : std::to_string(spec.array.back().step));
    set("LSB_BATCH_JID", to_string(id));
    set("LSB_JOBNAME", job_name(spec, id));
    set("LSB_QUEUE", spec.queue);
    set("LSB_PROJECT_NAME", spec.project);
    set("LSB_OUTPUTFILE", path_of(spec.output));
    set("LSB_ERRORFILE", path_of(spec.errors));
    set("LSB_SUB_HOST", start_.submission.owner.host);
    set("LS_SUBCWD", spec.submit_directory);
    set("LSB_EFFECTIVE_RSRCREQ", start_.effective_requirement);
    set("PWD", job_directory(spec, id, start_.shares));
  }

  void name_its_hosts() {
    std::vector<std::string> counted_hosts;
    std::string cores;
    std::vector<std::pair<std::string, int>> ranks = start_.submission.spec.host_file;
    const bool has_own_order = !ranks.empty();
    for (const protocol::Share& share : start_.shares) {
      counted_hosts.push_back(formatted("{} {}", share.host, share.slots));
      if (!has_own_order) ranks.emplace_back(share.host, share.slots);
      for (const planner::TaskPlan& task : share.tasks) cores += bind::affinity_file_line(share.host, task);
    }
    std::vector<std::string_view> slots;
    for (const auto& [host, count] : ranks) slots.insert(slots.end(), static_cast<std::size_t>(count), host);
    set("LSB_HOSTS", join(slots, " "));
    set("LSB_MCPU_HOSTS", join(counted_hosts, " "));
    set("LSB_DJOB_NUMPROC", std::to_string(slots.size()));
    set("LSB_MAX_NUM_PROCESSORS",
        std::to_string(std::max(slots.size(), static_cast<std::size_t>(start_.submission.spec.max_slots))));
    const std::string host_file = add_file(".hosts", join(slots, "\n") + "\n");
    set("LSB_DJOB_HOSTFILE", host_file);
    set("LSB_DJOB_RANKFILE", host_file);
    set("LSB_AFFINITY_HOSTFILE", add_file(".affinity", cores));
  }

  // A job that has asked for none keeps the submitter's variables, unless those are a parent job's.
  void name_its_gpus() {
    constexpr std::string_view kOurs = "NODEWARD_JOB_GPU_VARIABLE";
    if (const std::string inherited = environment_.get(kOurs); !inherited.empty())
      environment_.unset(inherited);
    environment_.unset(kOurs);
    const auto share = std::ranges::find(start_.shares, start_.host, &protocol::Share::host);
    if (share == start_.shares.end() || share->gpus.empty()) return;
    std::vector<std::string> selectors;
    for (const protocol::Gpu& gpu : share->gpus) selectors.push_back(gpu.selector);
    bind::fix_gpu_order(environment_);
    bind::show_only(environment_, share->gpus.front().vendor, selectors);
    environment_.unset("CUDA_VISIBLE_DEVICES_ORIG");
    set(kOurs, bind::visibility_variable(share->gpus.front().vendor));
  }

  // An Open MPI that was built without LSF's libraries would run all ranks on the first host, and bind them
  // outside the job's cores. A value of the user's own is kept.
  void guide_open_mpi() {
    constexpr std::string_view kOurs = "NODEWARD_OMPI";  // the names that were set here, or for a parent job
    const std::string inherited = environment_.get(kOurs);
    for (const std::string_view name : words(inherited)) environment_.unset(name);
    std::vector<std::string_view> names;
    const auto suggest_value = [&](std::string_view name, const std::string& value) {
      if (environment_.find(name)) return;
      set(name, value);
      names.push_back(name);
    };
    if (const std::string programs = environment_.get("LSF_BINDIR");
        start_.shares.size() > 1 && !programs.empty()) {
      suggest_value("OMPI_MCA_plm_rsh_agent", programs + "/blaunch");
      suggest_value("OMPI_MCA_orte_default_hostfile", environment_.get("LSB_DJOB_HOSTFILE"));
    }
    if (!tasks_here(start_).empty()) suggest_value("OMPI_MCA_hwloc_base_binding_policy", "none");
    set(kOurs, join(names, " "));
  }

  // Without exec, the waiting shell would die of signals that the program handles, and that would end the
  // job.
  [[nodiscard]] std::string with_exec(const std::string& text) const {
    if (runs_one_program(text, environment_)) return "exec " + text;
    // As in LSF. The shepherd would take a child that has called setsid for a daemon.
    return contains(text, '&') ? text + "\n\nset -- $?; wait; exit $1" : text;
  }

  // The script is handed to its interpreter, so the spool may be mounted noexec. As in LSF, the starter is
  // pasted in front of the text, or round it where it has %USRCMD.
  std::string command() {
    std::string text = start_.payload.text;
    const bool needs_file = start_.payload.is_script || text.size() > kLongestString;
    const std::string file = needs_file ? add_file(".sh", text + "\n") : "";
    if (start_.role == protocol::Start::Role::job) set("LSB_JOBFILENAME", file);
    if (needs_file) {
      std::string_view first_line =
          std::string_view{text}.substr(0, std::min(text.find('\n'), kLongestString / 2));
      first_line = first_line.starts_with("#!") ? first_line.substr(2) : "";
      const std::string_view interpreter = take_word(first_line);
      const std::string argument = trim(first_line).empty() ? "" : shell_word(trim(first_line)) + " ";
      text = formatted("{} {}{}", shell_word(interpreter.empty() ? job_shell() : interpreter), argument,
                       shell_word(file));
    }
    if (start_.starter.find("%USRCMD") != std::string::npos)
      return replace_all(start_.starter, "%USRCMD", text);
    if (start_.starter.empty()) return with_exec(text);
    if (start_.starter.ends_with(';')) return formatted("{} {}", start_.starter, with_exec(text));
    return with_exec(formatted("{} {}", start_.starter, text));
  }

  // Where output goes without -o. LSF would mail it.
  [[nodiscard]] std::string spooled_output(const HostJobSettings& host_settings) const {
    const protocol::JobId& id = key_.run.job;
    const std::string name =
        id.index == 0 ? formatted("{}.out", id.number) : formatted("{}.{}.out", id.number, id.index);
    if (host_settings.only_user) return formatted("{}/output/{}", spool_.directory(), name);
    const std::string home = environment_.get("HOME");
    return home.starts_with('/') ? formatted("{}/.lsbatch/{}", home, name) : "";
  }

  protocol::Start start_;
  RunKey key_;
  const Spool& spool_;
  Environment environment_;
  JobSetup setup_;
};

}  // namespace

const char* job_shell() { return ::access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh"; }

JobSetup set_up(protocol::Start start, const Spool& spool, const HostJobSettings& host_settings) {
  return SetupMaker{std::move(start), spool}.make(host_settings);
}

planner::Plan tasks_here(const protocol::Start& start) {
  const auto share = std::ranges::find(start.shares, start.host, &protocol::Share::host);
  return share == start.shares.end() ? planner::Plan{} : share->tasks;
}

}  // namespace nodeward::runner
