#include <array>

#include "agent/base/fd.hpp"
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/cli/verb.hpp"
#include "agent/lsf/config/load.hpp"
#include "agent/lsf/config/merge.hpp"
#include "agent/lsf/settings/nodeward_conf.hpp"
#include "agent/ops/site/index_rows.hpp"
#include "agent/ops/site/installation.hpp"
#include "elim/indices.hpp"

namespace nodeward::cli {
namespace {

constexpr auto kCheckOptions = std::to_array<Option>(
    {{"resreq", 'R', "STRING", "a requirement string; several are merged, as by bsub"},
     {"conf", 0, "DIR", "a directory with lsf.conf, lsf.shared, lsf.cluster.*, lsb.* or nodeward.conf"},
     {"dispatcher", 0, "", "check a real LSF's files as our dispatcher would read them"}});

// What a site's own LSF makes of the lines that concern us. Its other lines are none of our business.
Result<std::string> check_beside_lsf(const site::Installation& site) {
  std::vector<std::string> mistakes;
  for (const Error& line : site.misread_lines()) mistakes.push_back(line.message);
  if (!site.shared || !site.cluster) return (site.shared ? site.cluster : site.shared).error();
  std::vector<std::string_view> declared;
  for (const elim::Index& index : elim::all_indices()) {
    const Result<bool> is_declared = site::is_declared(site.shared->document, index);
    for (const Result<bool>& row : {is_declared, site::is_mapped(site.cluster->document, index)}) {
      if (!row && !contains(mistakes, row.error().message)) mistakes.push_back(row.error().message);
    }
    if (is_declared && *is_declared) declared.push_back(index.name);
  }
  if (!mistakes.empty()) return Error{join(mistakes, "\n")};
  return formatted("{}, configured in {}\nnodeward's indices: {}\n", facts_of(*site.scheduler).title,
                   printable(directory_name(site.conf.path)),
                   declared.empty() ? "none" : join(declared, ", "));
}

struct Checked {
  std::string summary;
  std::optional<config::Cluster> cluster;
};

Result<Checked> check_lsf_files(const std::string& directory, bool is_for_dispatcher, bool needs_cluster) {
  const auto site = site::find_installation({.conf_directory = directory}, {});
  if (!is_for_dispatcher && site && site->scheduler && site->server_directory &&
      exists(*site->server_directory + "/lim")) {
    Checked checked{NW_TRY(check_beside_lsf(*site))};
    if (needs_cluster) checked.cluster = NW_TRY(config::load_hosts_and_resources(directory));
    return checked;
  }
  config::Cluster cluster = NW_TRY(config::load_cluster(directory, warn_user));
  return Checked{summarise(cluster), std::move(cluster)};
}

Result<Checked> check_directory(const std::string& directory, const Arguments& arguments) {
  const auto files = syntax::SiteFiles::in_directory(directory);
  const std::string path = directory + "/nodeward.conf";
  const settings::NodewardConf own =
      settings::read_nodeward_conf(path, files, {settings::Scope::all, this_host_name(), elim::vocabulary()})
          .value_or({});
  std::ranges::for_each(own.find_unmatched_rows(settings::listed_hosts(files)), warn_user);
  const bool runs_jobs = !own.agent.dispatcher.empty() || !own.agent.join.empty();
  Result<Checked> checked =
      check_lsf_files(directory, runs_jobs || arguments.has("dispatcher"), arguments.has("resreq"));
  if (own.mistakes.empty()) return checked;
  return Error{(checked ? "" : checked.error().message + "\n") + join(own.mistakes, "\n")};
}

Result<Answer> check(const Arguments& arguments, const Environment& /*environment*/) {
  const std::optional<std::string> directory = arguments.last("conf");
  if (!directory && !arguments.has("resreq")) return fail("nothing to check; give -R STRING or --conf DIR");
  const auto [summary, cluster] = directory ? NW_TRY(check_directory(*directory, arguments)) : Checked{};
  if (!arguments.has("resreq")) return Answer{summary};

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
