// Whether the site's LSF starts our ELIM, and takes what it reports.
#include <unistd.h>

#include "agent/base/files.hpp"
#include "agent/base/options.hpp"
#include "agent/base/text.hpp"
#include "agent/lsf/config/load.hpp"
#include "agent/ops/doctor/doctor.hpp"
#include "agent/ops/site/index_rows.hpp"
#include "agent/ops/site/job_starter.hpp"
#include "agent/ops/site/program_file.hpp"
#include "agent/ops/site/site_programs.hpp"
#include "elim/supervisor.hpp"

namespace nodeward::doctor {
namespace {

constexpr const char* kRunSetup = "nodeward setup lsf --apply";
constexpr const char* kCorrectAndRestart = "correct that line; then restart the LIMs and mbatchd";

void examine_indices(const CheckedNode& node, const site::Installation& site, const Examination& report) {
  if (!site.shared || !site.cluster)
    return report.fault((site.shared ? site.cluster : site.shared).error().message,
                        "mend that, and run this again");
  for (const site::SiteFile* file : {&*site.shared, &*site.cluster}) {
    for (const std::string& why : file->dropped) report.doubt(why, "put its rows in a section that is read");
  }
  std::vector<std::string_view> working;
  for (const elim::Index& index : elim::all_indices()) {
    const Result<bool> declared = site::is_declared(site.shared->document, index);
    const Result<bool> mapped = site::is_mapped(site.cluster->document, index);
    const bool is_wanted = index.by_default || contains(node.config.indices, index.name);
    const std::string remedy =
        index.by_default ? kRunSetup : formatted("{} --indices {}", kRunSetup, index.name);
    if (!declared || !mapped) {
      const Error& cause = (declared ? mapped : declared).error();
      // An index that nobody wants has only the faults of its own rows, not those of the whole table.
      if (is_wanted || cause.code != site::kWrongHeader) report.fault(cause.message, kCorrectAndRestart);
    } else if (*declared && *mapped) {
      working.push_back(index.name);
    } else if (*declared) {
      report.fault(formatted("{} is not mapped in {}", index.name, printable(site.cluster->path)), remedy);
    } else if (*mapped || is_wanted) {
      report.fault(formatted("{} is not declared in {}", index.name, printable(site.shared->path)), remedy);
    }
  }
  report.otherwise_ok(formatted("{} declared and mapped", join(working, ", ")));
}

void examine_threshold(const site::Installation& site, const Examination& report) {
  if (!site.shared || !site.hosts ||
      !site::is_declared(site.shared->document, *elim::find_index(health::kFaultsIndex)).value_or(false))
    return;
  for (const syntax::Section& section : site.hosts->document.sections) {
    if (!equal_ignoring_case(section.name, "Host") || section.lines.size() < 2) continue;
    const syntax::Table table = syntax::parse_table(section);
    if (const Result<> header = site::check_header(section, table); !header) {
      report.fault(header.error().message, "correct it; then badmin reconfig");
      continue;
    }
    const auto bare = std::ranges::find_if(
        table.rows, [](const syntax::Row& row) { return row[health::kFaultsIndex].empty(); });
    if (bare != table.rows.end())
      report.doubt(
          bare->line.mistake("this row has no threshold on faults, so its hosts take jobs when they are sick")
              .message,
          formatted("{} --health", kRunSetup));
  }
}

void examine_own_elim(const CheckedNode& node, const site::Installation& site, const std::string& path,
                      const Examination& report) {
  if (!elim::is_nodeward(path)) {
    return report.fault(formatted("{} starts {}, which is {}", facts_of(*site.scheduler).title,
                                  printable(path), exists(path) ? "not nodeward's" : "missing"),
                        kRunSetup);
  }
  if (::access(path.c_str(), X_OK) != 0)
    return report.fault(printable(path) + " is not executable", kRunSetup);
  const site::ProgramFile shared = site::ProgramFile::read(path);
  if (const std::string lim = site::ProgramFile::read(directory_name(path) + "/lim").processor;
      !lim.empty() && lim != shared.processor) {
    report.fault(formatted("{} is for {}, and its LIM is for {}", printable(path), shared.processor, lim),
                 kRunSetup);
  } else if (shared.release != version()) {
    report.doubt(
        formatted("{} is of {}, and this is {}", printable(path),
                  shared.release.empty() ? "an older release" : "release " + shared.release, version()),
        formatted("{}, on a host with the newer one", kRunSetup));
  }
  if (const auto line = find_elim_arguments(site); line && site::are_foreign_arguments(*line))
    report.doubt(line->mistake("the LIM gives these only to nodeward's ELIM, which ignores them").message,
                 "move them into the site's own ELIM");
  // A nodewardd that runs jobs measures the load itself.
  if (!node.runs_jobs()) examine_running_elim(site, path, report);
}

void examine_starter(const site::QueueStarter& queue, const Examination& report) {
  const std::optional<site::OurStarter> ours = site::find_our_starter(queue.value);
  if (!ours) {
    if (queue.value.find("nodeward-bind") == std::string::npos) return;
    return report.doubt(
        queue.line
            ->mistake("with a program as the starter, `cd DIR && ./run` breaks, and jobs fail "
                      "on a host that lacks it")
            .message,
        formatted("remove that line; then {} --bind {}", kRunSetup, queue.queue));
  }
  if (ours->form == site::OurStarter::Form::misplaced) {
    report.fault(
        queue.line->mistake("nodeward's starter must come first, or follow a `;`; here every job fails")
            .message,
        kRunSetup);
  } else if (ours->form != site::OurStarter::Form::current) {
    report.fault(
        queue.line
            ->mistake("this is an old starter: jobs fail on a host without nodeward-bind{}",
                      ours->form == site::OurStarter::Form::wrapper ? ", and `cd DIR && ./run` breaks" : "")
            .message,
        kRunSetup);
  } else if (!real_path(ours->script)) {
    report.doubt(
        queue.line
            ->mistake("this host has no {}, so that queue's jobs run unbound here", printable(ours->script))
            .message,
        "install nodeward-bind at that path");
  }
}

void examine_files(const site::Installation& site, const Examination& report) {
  for (const Error& line : site.misread_lines()) report.fault(line.message, kCorrectAndRestart);
  // A fault in one of the other two files is said with the indices.
  if (!site.queues && site.cluster && site.queues.error().code != ENOENT)
    report.fault(site.queues.error().message, "correct it; then badmin reconfig");
}

void examine_starters(const site::Installation& site, const Examination& report) {
  if (site.queues) {
    for (const site::QueueStarter& queue : site::list_starters(site.queues->document))
      examine_starter(queue, report);
  }
  const std::string methods =
      syntax::find_value(site.conf.document.loose_lines, "LSB_ESUB_METHOD").value_or("");
  if (site.server_directory && contains(words(methods), "nodeward") &&
      !real_path(*site.server_directory + "/esub.nodeward"))
    report.doubt("esub.nodeward is missing or leads nowhere, so bsub refuses affinity[] here",
                 "install nodeward-cli; then nodeward setup lsf --bind QUEUES --apply");
}

void examine_other_elims(const site::Installation& site, const Examination& report) {
  const bool is_ibm = *site.scheduler == settings::SchedulerKind::ibm_lsf;
  for (const std::string& name : list_directory(*site.server_directory)) {
    if (!name.starts_with("elim.") || name == facts_of(*site.scheduler).elim_name) continue;
    const std::string path = formatted("{}/{}", *site.server_directory, name);
    const std::string move_away = formatted("move it out of {}", printable(*site.server_directory));
    const bool is_ours = elim::is_nodeward(path);
    const bool is_started = ::access(path.c_str(), X_OK) == 0 && (is_ibm || !is_ours);
    if (is_started && (is_ours || site::is_leftover(name))) {
      report.fault(formatted("{} is a stray copy, and is started like every elim.*", printable(name)),
                   move_away);
    } else if (site::is_leftover(name)) {
      report.doubt(formatted("{} is a stray copy, in a directory whose elim.* are started", printable(name)),
                   move_away);
    } else if (const Result<> trusted = check_sibling(path, site); is_started && !is_ibm && !trusted) {
      report.fault(trusted.error().message,
                   "give it to root or an LSF administrator, and let nobody else write to it");
    }
  }
}

// nodewardd reads LSF's files too, and needs no ELIM for its own indices.
void examine_dispatchers_files(const std::string& directory, const Examination& report) {
  const auto cluster = config::load_cluster(directory, [](std::string_view /*unsupported*/) {});
  for (const std::string_view line : split(cluster ? std::string_view{} : cluster.error().message, '\n'))
    report.fault(std::string{line}, "correct it; then badmin reconfig");
  report.otherwise_ok(formatted("nodewardd's own, in {}", printable(directory)));
}

}  // namespace

void examine_lsf(const CheckedNode& node, const site::SiteHints& hints, Diagnoses& diagnoses) {
  const Result<site::Installation> site = site::find_installation(hints, node.environment);
  const Examination lsf{diagnoses, "lsf"};
  const bool is_absent = !site && site.error().code == ENOENT;
  if (node.runs_jobs() && (is_absent || (site && !site->scheduler)))
    return examine_dispatchers_files(directory_name(site ? site->conf.path : node.nodeward_conf), lsf);
  if (is_absent)
    return lsf.doubt("no lsf.conf is found, so LSF is not checked",
                     "if this node has LSF, source its profile or give --conf DIR");
  if (!site) return lsf.fault(site.error().message, "mend that, and run this again");
  examine_files(*site, lsf);
  examine_starters(*site, lsf);
  if (!site->server_directory || !site->scheduler) {
    lsf.doubt("the ELIM is not checked", site->server_directory ? site->scheduler.error().message
                                                                : site->server_directory.error().message);
  } else {
    lsf.otherwise_ok(formatted("{}, configured in {}", facts_of(*site->scheduler).title,
                               printable(directory_name(site->conf.path))));
    const Examination programs{diagnoses, "elim"};
    const std::string path =
        formatted("{}/{}", *site->server_directory, facts_of(*site->scheduler).elim_name);
    examine_own_elim(node, *site, path, programs);
    examine_other_elims(*site, programs);
    programs.otherwise_ok(printable(path));
  }
  examine_indices(node, *site, {diagnoses, "indices"});
  examine_threshold(*site, {diagnoses, "threshold"});
}

}  // namespace nodeward::doctor
