// Has queues start their jobs through nodeward-bind, and an open scheduler's bsub accept affinity[].
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/ops/setup/setup.hpp"
#include "agent/ops/site/job_starter.hpp"
#include "agent/ops/site/site_programs.hpp"

namespace nodeward::setup {
namespace {

Result<std::string> own_starter() {
  const std::string path = NW_TRY(find_plainly_named_file("starter.sh"));
  const std::string programs = resolve_path(directory_name(path), "../../bin");
  const bool knows_programs = NW_TRY(read_file(path)).find(":" + programs + ":") != std::string::npos;
  return site::starter_text(path, knows_programs ? site::TellsPlace::no : site::TellsPlace::yes);
}

// True if it replaced one.
Result<bool> replace_old_starter(Planning& planning, const site::QueueStarter& queue) {
  const std::optional<site::OurStarter> ours = site::find_our_starter(queue.value);
  if (!ours || ours->form == site::OurStarter::Form::current) return false;
  const std::string starter = own_starter().value_or(site::starter_text(ours->script));
  NW_TRY(planning.edit_of(queue.line->path))->change_value(*queue.line, ours->with_ours(starter));
  return true;
}

// True if it added one.
Result<bool> add_starter(Planning& planning, const site::QueueStarter& queue, bool was_named) {
  const std::string starter = NW_TRY(own_starter());
  if (queue.line != nullptr) {
    if (site::find_our_starter(queue.value)) return false;
    const Error clash =
        queue.line->mistake("this queue has a JOB_STARTER; to bind its jobs, begin that with `{}`", starter);
    if (was_named && !queue.names_nodeward()) return clash;
    planning.plan.notes.push_back(clash.message);
    return false;
  }
  NW_TRY(add_to_queue(planning, *queue.section, "JOB_STARTER", starter));
  return true;
}

Result<> plan_esub(Planning& planning) {
  const std::string ours = NW_TRY(find_own_file("esub.nodeward"));
  // OpenLava runs only the plain name.
  const bool has_methods = planning.scheduler == settings::SchedulerKind::volclava;
  const std::string path = planning.server_directory + (has_methods ? "/esub.nodeward" : "/esub");
  if (real_path(path) != real_path(ours)) {
    if (has_methods || !real_path(path)) {
      planning.plan.changes.push_back(
          {Change::Kind::link, path, ours, formatted("link {} to {}\n", printable(path), printable(ours))});
    } else if (read_file(path).value_or("").find("nodeward") == std::string::npos) {
      planning.plan.notes.push_back(
          formatted("{} is the site's own. Have it run {}, or bsub will refuse affinity[].", printable(path),
                    printable(ours)));
    }
  }
  const site::SiteFile& conf = planning.site.conf;
  const std::string methods = syntax::find_value(conf.document.loose_lines, "LSB_ESUB_METHOD").value_or("");
  if (!has_methods || contains(words(methods), "nodeward")) return Ok{};
  const syntax::Line* present = site::find_assignment(conf.document.loose_lines, "LSB_ESUB_METHOD");
  FileEdit& edit = *NW_TRY(planning.edit_of(present != nullptr ? present->path : conf.path));
  const std::string line =
      methods.empty() ? "LSB_ESUB_METHOD=nodeward" : formatted("LSB_ESUB_METHOD=\"{} nodeward\"", methods);
  if (present != nullptr) edit.comment_out(*present);
  present != nullptr ? edit.insert_before(present->last_number + 1, line) : edit.append(line);
  return Ok{};
}

}  // namespace

Result<> check_queue_names(const site::SiteFile& file, const std::vector<site::QueueStarter>& queues,
                           const SetupOptions& options) {
  for (const syntax::Line& line : file.document.lines_of("Queue")) {
    if (lower(line.text).starts_with("queue_name") || lower(line.text).starts_with("job_starter"))
      NW_TRY(syntax::parse_assignment(line));
  }
  if (queues.empty()) return fail("{} defines no queue", printable(file.path));
  std::vector<std::string_view> known;
  for (const site::QueueStarter& queue : queues) known.push_back(queue.queue);
  for (const std::string& name : options.bound_queues) {
    if (name != "all" && !contains(known, name))
      return fail("{} has no queue {}{}", printable(file.path), quote(name), printable(suggest(name, known)));
  }
  return Ok{};
}

Result<> plan_binding(Planning& planning, const SetupOptions& options) {
  const bool binds = !options.bound_queues.empty();
  if (!binds && !planning.site.queues) return Ok{};
  const site::SiteFile file = NW_TRY(planning.site.queues);
  const std::vector<site::QueueStarter> queues = site::list_starters(file.document);
  if (binds) NW_TRY(check_queue_names(file, queues, options));
  bool has_new_starter = false;
  for (const site::QueueStarter& queue : queues) {
    has_new_starter |= NW_TRY(replace_old_starter(planning, queue));
    const bool was_named = contains(options.bound_queues, queue.queue);
    if (was_named || contains(options.bound_queues, "all"))
      has_new_starter |= NW_TRY(add_starter(planning, queue, was_named));
  }
  for (const site::SiteFile& hidden : planning.site.hidden_by_live_copies) {
    for (const site::QueueStarter& queue : site::list_starters(hidden.document))
      NW_TRY(replace_old_starter(planning, queue));
  }
  if (has_new_starter) {
    planning.plan.notes.emplace_back(
        "Jobs are bound on the hosts that have this release of nodeward-bind at this same path. On other "
        "hosts "
        "they run unbound.");
  }
  return !binds || planning.scheduler == settings::SchedulerKind::ibm_lsf ? Ok{} : plan_esub(planning);
}

}  // namespace nodeward::setup
