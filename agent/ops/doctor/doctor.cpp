#include "agent/ops/doctor/doctor.hpp"

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/lsf/syntax/site_files.hpp"
#include "agent/ops/maintenance/local_setup.hpp"
#include "elim/indices.hpp"
#include "elim/lim.hpp"

namespace nodeward::doctor {
namespace {

void examine_settings(const CheckedNode& node, const std::vector<std::string>& paths,
                      const Examination& report) {
  for (const std::string& mistake : node.config.mistakes)
    report.fault(mistake, "correct it; until then it has no effect, and the other lines are in force");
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
    report.fault(fault.text(), "repair it, or add a row that says `ignore` under Begin Health");
  for (const health::Finding& unknown : found.unknowns)
    report.doubt(unknown.text(), "remove the cause, or run this as root");
  report.otherwise_ok("every check passes");
}

// Says nothing where this user has no rollout under way.
void examine_rollout(const Environment& environment, const site::SiteHints& hints,
                     const Examination& report) {
  Environment variables = environment;
  if (!hints.conf_directory.empty()) variables.set("LSF_ENVDIR", absolute_path(hints.conf_directory));
  const Result<maintenance::LocalSetup> site = maintenance::LocalSetup::read(variables);
  if (!site || !site->store.has_rollout()) return;
  // The controller is checked before the record is read, because its last act is to record the end.
  const bool has_controller = site->store.has_controller();
  const Result<maintenance::Rollout> rollout = site->store.load();
  if (!rollout)
    return report.doubt(rollout.error().message, "nodeward maintain status, as the user who started it");
  const std::string name = "rollout " + rollout->plan.id;
  if (!rollout->is_settled() && !has_controller) {
    report.fault(formatted("{} has no controller, so it stands still with {} out of service", name,
                           counted(static_cast<std::size_t>(rollout->count_out()), "host")),
                 "nodeward maintain resume");
  }
  if (!rollout->is_over()) report.otherwise_ok(formatted("{} is {}", name, rollout->state()));
}

}  // namespace

Diagnoses examine(const site::SiteHints& hints, const Environment& environment, const std::string& root) {
  const Environment variables = site::site_environment(hints, environment);
  const syntax::SiteFiles files{variables};
  const std::vector<std::string> paths = files.nodeward_confs();
  CheckedNode node{
      environment, root, paths.empty() ? "/etc/nodeward/nodeward.conf" : paths.back(),
      settings::parse_nodeward_conf(syntax::read_documents(paths),
                                    {settings::Scope::all, elim::host_name_below(root), elim::vocabulary()})};
  node.config.collecting.administrators = settings::SiteResources::read(files).administrators;
  Diagnoses diagnoses;
  examine_settings(node, paths, {diagnoses, "settings"});
  examine_lsf(node, hints, diagnoses);
  examine_disks(node, diagnoses);
  examine_health(node, {diagnoses, "health"});
  examine_node(node, diagnoses);
  examine_rollout(environment, hints, {diagnoses, "rollout"});
  return diagnoses;
}

}  // namespace nodeward::doctor
