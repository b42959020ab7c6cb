#include "agent/admin/doctor.hpp"

#include "agent/base/text.hpp"
#include "agent/syntax/site_files.hpp"
#include "elim/site.hpp"

namespace nodeward::admin {

Diagnoses examine(const Hints& hints, const Environment& environment, const std::string& root) {
  const Environment variables = site_environment(hints, environment);
  const auto path = syntax::SiteFiles{variables}.nodeward_conf();
  Patient patient{environment, root, path.value_or("/etc/nodeward/nodeward.conf")};
  Diagnoses diagnoses;
  const Examination settings{diagnoses, "settings"};
  if (path) {
    const auto document = syntax::read_document(*path);
    auto config = document ? elim::parse_config(*document, elim::host_name_below(root)) : document.error();
    if (config) patient.config = std::move(*config);
    for (const std::string_view line : split(config ? std::string_view{} : config.error().message, '\n'))
      settings.fault(std::string{line},
                     "correct it; until then the ELIM uses its defaults and nodewardd does not start");
  }
  settings.otherwise_ok(path ? printable(*path) : "no nodeward.conf, so the defaults");
  examine_lsf(patient, hints, diagnoses);
  examine_disks(patient, diagnoses);
  examine_node(patient, diagnoses);
  return diagnoses;
}

}  // namespace nodeward::admin
