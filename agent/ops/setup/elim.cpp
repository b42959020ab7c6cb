// Puts our ELIM where the LIM starts it, and keeps the site's own running.
#include <sys/stat.h>
#include <unistd.h>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/ops/setup/setup.hpp"
#include "agent/ops/site/program_file.hpp"
#include "agent/ops/site/site_programs.hpp"
#include "elim/supervisor.hpp"

namespace nodeward::setup {
namespace {

bool is_same_file(const std::string& a, const std::string& b) {
  struct stat first {};
  struct stat second {};
  return ::stat(a.c_str(), &first) == 0 && ::stat(b.c_str(), &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

std::string unused_path(const std::string& wanted) {
  std::string path = wanted;
  for (int number = 2; exists(path); ++number) path = formatted("{}{}", wanted, number);
  return path;
}

// They would no longer reach the site's ELIM. Returns them as a shell's words.
Result<std::string> take_elim_arguments(Planning& planning, const syntax::Line& line) {
  const std::string value = NW_TRY(syntax::parse_assignment(line)).value;
  if (value.find_first_of("'\"\\") != std::string::npos)
    return line.mistake(
        "nodeward cannot hand quoted ELIMARGS on; move them into the site's elim, and remove this line");
  std::string arguments;
  for (const std::string_view word : words(value)) arguments += " " + shell_word(word);
  NW_TRY(planning.edit_of(line.path))->comment_out(line);
  return arguments;
}

Result<> check_it_would_run(const Planning& planning, const std::string& path) {
  if (planning.scheduler == settings::SchedulerKind::ibm_lsf || ::access(path.c_str(), X_OK) != 0)
    return Ok{};
  const Result<> trusted = check_sibling(path, planning.site);
  return trusted ? trusted
                 : fail("{}; give it to root, and let nobody else write to it", trusted.error().message);
}

std::string how_to_serve(const std::string& processor) {
  return formatted("give --elim FILE, with an elim.disk that is built for {}", processor);
}

// Each host that starts a program of this directory must be able to run ours too.
Result<> check_processor(const site::ProgramFile& ours, const std::string& server_directory) {
  for (const char* name : {"lim", "res", "sbatchd"}) {
    const std::string path = formatted("{}/{}", server_directory, name);
    const std::string bytes = read_file(path, site::kLargestProgram).value_or("");
    const std::string theirs = site::ProgramFile::of(bytes).processor;
    if (!theirs.empty() && theirs != ours.processor)
      return fail("{} is for another kind of processor, so its hosts could not run our ELIM for {}; {}",
                  printable(server_directory), ours.processor, how_to_serve(theirs));
    if (bytes.starts_with("#!") && bytes.find("uname") != std::string::npos)
      return fail(
          "{} is a script that chooses by `uname`, so hosts with other processors may share this directory; "
          "give --serverdir with the directory of the real program",
          printable(path));
  }
  return Ok{};
}

void note_other_platforms(Planning& planning, const site::ProgramFile& ours) {
  for (const std::string& other : planning.site.other_server_directories) {
    if (site::ProgramFile::read(other + "/elim.disk").release == ours.release) continue;
    const std::string theirs = site::ProgramFile::read(other + "/lim").processor;
    planning.plan.notes.push_back(formatted(
        "Hosts that use {0} do not have this release of the ELIM. Run this again with --serverdir {0}{1}.",
        printable(other), theirs.empty() || theirs == ours.processor ? "" : ", and " + how_to_serve(theirs)));
  }
}

void note_rivalry(Planning& planning, const SetupOptions& options, const std::string& now,
                  const std::string& later) {
  std::string text = read_file(now).value_or("");
  std::ranges::replace_if(text, std::not_fn(is_name_char), ' ');
  const std::vector<std::string_view> used = words(text);
  std::vector<std::string_view> names;
  for (const elim::Index* index : options.indices) {
    if (contains(used, index->name)) names.push_back(index->name);
  }
  if (names.empty()) return;
  planning.plan.notes.push_back(
      formatted("{} seems to report {} too, and {}. If that is all it does, remove it.", printable(later),
                join(names, " and "),
                planning.scheduler == settings::SchedulerKind::ibm_lsf ? "LSF takes whichever value came last"
                                                                       : "nodeward's value wins"));
}

Result<> keep_sites_elim(Planning& planning, const SetupOptions& options, const std::string& path,
                         const std::string& arguments) {
  const bool is_open = planning.scheduler != settings::SchedulerKind::ibm_lsf;
  NW_TRY(check_it_would_run(planning, path));
  if (is_open && read_file(path).value_or("").find("elim.*") != std::string::npos) {
    return fail(
        "{} seems to start every elim.* itself, and would start itself under a new name. nodeward's does "
        "that job: move this one out of the directory first",
        printable(path));
  }
  const std::string started = unused_path(planning.server_directory + "/elim.site");
  const std::string kept =
      arguments.empty() ? started : unused_path(planning.server_directory + "/elim_site");
  std::string fate = formatted("{} starts", !arguments.empty() ? base_name(started)
                                            : is_open          ? "nodeward's"
                                                               : "LSF");
  if (::access(path.c_str(), X_OK) != 0) fate = "is still not executable";
  planning.plan.changes.push_back(
      {Change::Kind::second_name, kept, path,
       formatted("keep the site's own {} as {}, which {}\n", base_name(path), printable(kept), fate)});
  if (!arguments.empty()) {
    planning.plan.changes.push_back(
        {Change::Kind::program, started,
         formatted("#!/bin/sh\n{}\nexec {}{}\n", kArgumentScriptMark, shell_word(kept), arguments),
         formatted("write {}, which gives it its ELIMARGS\n", printable(started))});
  }
  note_rivalry(planning, options, path, started);
  return Ok{};
}

// An open LIM has never started these, and our ELIM would.
void review_dormant(Planning& planning, const std::vector<std::string>& siblings, const std::string& elim) {
  const std::string script = read_file(elim).value_or("");
  for (const std::string& path : siblings) {
    if (is_same_file(path, elim)) continue;
    if (script.find(base_name(path)) != std::string::npos) {
      planning.plan.notes.push_back(formatted(
          "The site's elim seems to start {}, which as an elim.* will now be started a second time.",
          printable(path)));
    } else if (site::is_leftover(base_name(path))) {
      planning.plan.changes.push_back(
          {Change::Kind::removal, path, "",
           formatted("move {} to the backups, or it would be started\n", printable(path))});
    } else {
      planning.plan.notes.push_back(formatted(
          "{} will be started too, as every elim.* is. Move it away if it should not run.", printable(path)));
    }
  }
}

}  // namespace

Result<> plan_elim(Planning& planning, const SetupOptions& options) {
  const std::string source =
      options.elim_file.empty() ? NW_TRY(find_own_file("elim.disk")) : options.elim_file;
  const std::string bytes = NW_TRY(read_file(source, 64 * kMiB));
  const site::ProgramFile ours = site::ProgramFile::of(bytes);
  const std::string path =
      formatted("{}/{}", planning.server_directory, facts_of(planning.scheduler).elim_name);
  const std::vector<std::string> siblings = elim::find_siblings(planning.server_directory);
  const bool is_installed = elim::is_nodeward(path);
  NW_TRY(check_processor(ours, planning.server_directory));
  note_other_platforms(planning, ours);
  const std::string present_bytes = read_file(path, site::kLargestProgram).value_or("");
  const site::ProgramFile present = is_installed ? site::ProgramFile::of(present_bytes) : site::ProgramFile{};
  if (elim::version_number(present.release) > elim::version_number(ours.release) && options.elim_file.empty())
    return fail(
        "{} is of release {}, and this host has only {}. Upgrade nodeward here; or, to go back, give --elim "
        "{}",
        printable(path), present.release, ours.release, printable(source));
  std::string arguments;
  if (const auto line = find_elim_arguments(planning.site);
      line && (!is_installed || site::are_foreign_arguments(*line)))
    arguments = NW_TRY(take_elim_arguments(planning, *line));
  if (!is_installed) {
    const auto twin = std::ranges::find_if(
        siblings, [&](const std::string& each) { return each != path && is_same_file(each, path); });
    if (twin != siblings.end() && !arguments.empty())
      return fail("{} would run without its ELIMARGS; move them into that program first", printable(*twin));
    if (twin != siblings.end()) NW_TRY(check_it_would_run(planning, *twin));
    if (twin == siblings.end() && real_path(path))
      NW_TRY(keep_sites_elim(planning, options, path, arguments));
    if (planning.scheduler != settings::SchedulerKind::ibm_lsf) review_dormant(planning, siblings, path);
  }
  for (const std::string& sibling : siblings) {
    if (sibling != path && !site::is_leftover(base_name(sibling)))
      note_rivalry(planning, options, sibling, sibling);
  }
  // Hosts with RHEL 8 and 9 have different builds of one release, and must not take turns to install theirs.
  const bool is_current = options.elim_file.empty()
                              ? present.release == ours.release && present.processor == ours.processor
                              : present_bytes == bytes;
  if (is_current && ::access(path.c_str(), X_OK) == 0) return Ok{};
  planning.plan.changes.push_back(
      {Change::Kind::program, path, bytes,
       formatted("{} nodeward's ELIM as {}\n", is_installed ? "update" : "install", printable(path))});
  return Ok{};
}

}  // namespace nodeward::setup
