#include "agent/ops/doctor/doctor.hpp"

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/lsf/syntax/site_files.hpp"
#include "agent/ops/maintenance/local_setup.hpp"
#include "agent/ops/maintenance/notices.hpp"
#include "elim/indices.hpp"
#include "elim/lim.hpp"

namespace nodeward::doctor {
namespace {

void examine_settings(const CheckedNode& node, const syntax::SiteFiles& files, const Examination& report) {
  const std::vector<std::string>& paths = node.config.files.paths();
  for (const std::string& row : node.config.find_unmatched_rows(settings::listed_hosts(files)))
    report.doubt(row, "correct its HOSTS, unless those hosts are dynamic or yet to come");
  for (const std::string& mistake : node.config.mistakes)
    report.fault(mistake, "correct it; until then it has no effect");
  // The service starts with no variable of LSF's.
  const Environment bare;
  const std::vector<std::string> seen = syntax::SiteFiles{bare}.nodeward_confs();
  if (node.root.empty() && !node.config.agent.metrics_file.empty() &&
      (seen.empty() || real_path(seen.back()) != real_path(paths.back()))) {
    report.doubt(
        formatted("nodewardd cannot find {}, so its metrics may differ from what LSF sees", paths.back()),
        formatted("set LSF_ENVDIR={} in /etc/default/nodeward", directory_name(paths.back())));
  }
  report.otherwise_ok(paths.empty() ? "no nodeward.conf, so the defaults" : join(paths, ", "));
}

void examine_health(const CheckedNode& node, const Examination& report) {
  const health::Examination found = health::examine_once(node.root, node.config.collecting);
  for (const health::Finding& fault : found.faults)
    report.fault(fault.text(), "repair it, or add a row that says `warn` or `ignore` under Begin Health");
  for (const health::Finding& warning : found.warnings)
    report.doubt(warning.text(), "repair it; until then it closes nothing");
  for (const health::Finding& unknown : found.unknowns)
    report.doubt(unknown.text(), "remove the cause, or run this as root");
  report.otherwise_ok("every check passes");
}

// Says nothing where no rollout is under way, or has left hosts closed.
void examine_rollout(const Environment& environment, const site::SiteHints& hints, Diagnoses& diagnoses) {
  Environment variables = environment;
  if (!hints.conf_directory.empty()) variables.set("LSF_ENVDIR", absolute_path(hints.conf_directory));
  const Result<maintenance::LocalSetup> site = maintenance::LocalSetup::read(variables);
  if (!site) return;
  const Examination report{diagnoses, "rollout"};
  const auto seen = maintenance::find_latest_rollout(site->store, variables);
  if (!seen && seen.error().code == ENOENT) return;
  if (!seen)
    return report.doubt(seen.error().message, "nodeward maintain status, as the user who started it");
  const maintenance::Rollout& rollout = seen->rollout;
  const std::string name = "rollout " + rollout.plan.id;
  if (!rollout.is_settled() && !seen->has_controller) {
    report.fault(
        formatted("{} has no controller, so it stands still with {} out of service", name,
                  counted(static_cast<std::size_t>(rollout.count_out()), "host")),
        seen->is_local ? "nodeward maintain resume" : "nodeward maintain resume, on " + rollout.plan.origin);
  }
  // Somebody may have opened them since.
  if (rollout.count(maintenance::Step::failed) > 0) {
    const ProgramRunner runner{backends::scheduler_environment(variables), std::chrono::seconds{10}};
    const auto cluster = backends::ask_for_reports(rollout.plan.scheduler, runner, std::time(nullptr));
    if (cluster) examine_failed_hosts(*cluster, diagnoses);
    if (!cluster)
      report.doubt(name + " has failed hosts, which may still be closed", "nodeward maintain status");
  }
  if (!rollout.is_over()) report.otherwise_ok(formatted("{} is {}", name, rollout.state()));
}

}  // namespace

Diagnoses examine(const site::SiteHints& hints, const Environment& environment, const std::string& root) {
  const Environment variables = site::site_environment(hints, environment);
  const syntax::SiteFiles files{variables};
  const std::vector<std::string> paths = files.nodeward_confs();
  CheckedNode node{
      environment, root, paths.empty() ? "/etc/nodeward/nodeward.conf" : paths.back(),
      settings::parse_nodeward_conf(settings::ConfFiles::read({}, files),
                                    {settings::Scope::all, elim::host_name_below(root), elim::vocabulary()})};
  node.config.collecting.administrators = settings::SiteResources::read(files).administrators;
  Diagnoses diagnoses;
  examine_settings(node, files, {diagnoses, "settings"});
  examine_lsf(node, hints, diagnoses);
  examine_disks(node, diagnoses);
  examine_health(node, {diagnoses, "health"});
  examine_node(node, diagnoses);
  examine_rollout(environment, hints, diagnoses);
  return diagnoses;
}

}  // namespace nodeward::doctor
