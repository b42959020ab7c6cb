#include <array>

#include "agent/base/fd.hpp"
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/cli/verb.hpp"
#include "agent/lsf/config/load.hpp"
#include "agent/lsf/config/merge.hpp"
#include "agent/lsf/settings/nodeward_conf.hpp"
#include "elim/indices.hpp"

namespace nodeward::cli {
namespace {

constexpr auto kCheckOptions = std::to_array<Option>(
    {{"resreq", 'R', "STRING", "a requirement string; several are merged, as by bsub"},
     {"conf", 0, "DIR", "a directory with lsf.conf, lsf.shared, lsf.cluster.*, lsb.* or nodeward.conf"}});

Result<> check_own_file(const std::string& path) {
  if (!exists(path)) return Ok{};
  const syntax::Document document = NW_TRY(syntax::read_document(path));
  return settings::parse_nodeward_conf(document, {settings::Scope::all, this_host_name(), elim::vocabulary()})
      .check_no_mistakes();
}

Result<config::Cluster> check_directory(const std::string& directory) {
  auto cluster = config::load_cluster(
      directory, [](std::string_view message) { complain("nodeward: warning", message); });
  const Result<> own = check_own_file(directory + "/nodeward.conf");
  if (own) return cluster;
  return cluster ? own.error() : fail("{}\n{}", cluster.error().message, own.error().message);
}

Result<Answer> check(const Arguments& arguments, const Environment& /*environment*/) {
  const std::optional<std::string> directory = arguments.last("conf");
  if (!directory && !arguments.has("resreq")) return fail("nothing to check; give -R STRING or --conf DIR");
  std::optional<config::Cluster> cluster;
  if (directory) cluster = NW_TRY(check_directory(*directory));
  if (!arguments.has("resreq")) return Answer{summarise(*cluster)};
  const resreq::Requirement requirement = NW_TRY(resreq::parse_requirement(arguments.all("resreq")));
  if (cluster) NW_TRY(check_names(requirement, *cluster));
  return Answer{to_string(requirement) + "\n"};
}

}  // namespace

constexpr Verb kCheck{
    .summary = "check requirement strings and configuration, and print their canonical form",
    .command = {.name = "nodeward check",
                .introduction =
                    "Usage: nodeward check [-R STRING]... [--conf DIR]\n"
                    "Checks LSF resource requirement strings and configuration files. Prints the\n"
                    "strings' canonical form or, with no -R, a summary of the configuration.",
                .options = kCheckOptions,
                .closing = "Without --conf, any well-formed resource name passes.\n"
                           "Exit status: 0 if all is valid, with or without warnings; 2 if not."},
    .run = check,
    .status_on_error = kBadInput};

}  // namespace nodeward::cli
