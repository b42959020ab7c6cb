#include "agent/ops/setup/doctor.hpp"

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/lsf/syntax/site_files.hpp"
#include "agent/ops/maintenance/local_setup.hpp"
#include "elim/indices.hpp"
#include "elim/lim.hpp"

namespace nodeward::setup {
namespace {

// Says nothing where this user has no rollout under way.
void examine_rollout(const Environment& environment, const SiteHints& hints, const Examination& report) {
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

Diagnoses examine(const SiteHints& hints, const Environment& environment, const std::string& root) {
  const Environment variables = site_environment(hints, environment);
  const syntax::SiteFiles files{variables};
  const auto path = files.nodeward_conf();
  CheckedNode node{environment, root, path.value_or("/etc/nodeward/nodeward.conf")};
  Diagnoses diagnoses;
  const Examination settings{diagnoses, "settings"};
  if (path) {
    const auto document = syntax::read_document(*path);
    auto config =
        document ? settings::parse_nodeward_conf(
                       *document, {settings::Scope::all, elim::host_name_below(root), elim::vocabulary()})
                 : document.error();
    if (config) node.config = std::move(*config);
    for (const std::string_view line : split(config ? std::string_view{} : config.error().message, '\n'))
      settings.fault(
          std::string{line},
          "correct it; until then, the program that reads this key uses its defaults or does not start");
  }
  if (const Result<> alone = files.check_no_settings_are_hidden(); !alone)
    settings.doubt(alone.error().message,
                   "put all the settings in one of the two files, and remove the other");
  settings.otherwise_ok(path ? printable(*path) : "no nodeward.conf, so the defaults");
  examine_lsf(node, hints, diagnoses);
  examine_disks(node, diagnoses);
  examine_node(node, diagnoses);
  examine_rollout(environment, hints, {diagnoses, "rollout"});
  return diagnoses;
}

}  // namespace nodeward::setup
