// Has queues start their jobs through nodeward-bind, and an open scheduler's bsub accept affinity[].
#include "agent/admin/setup.hpp"
#include "agent/admin/site_programs.hpp"
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::admin {
namespace {

Result<std::string> job_starter(Scheduler scheduler) {
  const bool is_ibm = scheduler == Scheduler::ibm;
  const std::string path = NW_TRY(find_own_file(is_ibm ? "nodeward-bind" : "starter.sh"));
  if (shell_word(path) != path || contains(path, '%'))
    return fail("{} cannot stand in a JOB_STARTER; install nodeward under a plainer path", quote(path));
  return is_ibm ? path + " --on-full unbound --" : formatted(". {};", path);
}

// True if it added one.
Result<bool> plan_starter(Planning& planning, const syntax::Section& queue, const std::string& starter,
                          bool was_named) {
  if (const syntax::Line* present = find_assignment(queue.lines, "JOB_STARTER")) {
    if (const Result<> there = check_starter(*present); !there)
      planning.plan.notes.push_back(formatted("{}. Here it is `{}`.", there.error().message, starter));
    if (present->text.find("nodeward") != std::string::npos) return false;
    const Error clash =
        present->fault("this queue has a JOB_STARTER; to bind its jobs, begin that with `{}`", starter);
    if (was_named) return clash;
    planning.plan.notes.push_back(clash.message);
    return false;
  }
  Draft& draft = *NW_TRY(planning.draft_of(queue.end->path));
  const syntax::Line& name = *find_assignment(queue.lines, "QUEUE_NAME");
  const std::string_view model = name.path == queue.end->path ? draft.line(name.first_number) : name.text;
  std::string line = std::string{model.substr(0, model.find_first_not_of(" \t"))} + "JOB_STARTER ";
  if (!contains(model, '\t')) line.resize(std::clamp<std::size_t>(model.find('='), line.size(), 40), ' ');
  draft.insert_before(queue.end->first_number, formatted("{}= {}", line, starter));
  return true;
}

Result<> plan_esub(Planning& planning) {
  const std::string ours = NW_TRY(find_own_file("esub.nodeward"));
  // OpenLava runs only the plain name.
  const bool has_methods = planning.scheduler == Scheduler::volclava;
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
  const SiteFile& conf = planning.site.conf;
  const std::string methods = syntax::find_value(conf.document.loose_lines, "LSB_ESUB_METHOD").value_or("");
  if (!has_methods || contains(words(methods), "nodeward")) return Ok{};
  const syntax::Line* present = find_assignment(conf.document.loose_lines, "LSB_ESUB_METHOD");
  Draft& draft = *NW_TRY(planning.draft_of(present != nullptr ? present->path : conf.path));
  const std::string line =
      methods.empty() ? "LSB_ESUB_METHOD=nodeward" : formatted("LSB_ESUB_METHOD=\"{} nodeward\"", methods);
  if (present != nullptr) draft.comment_out(*present);
  present != nullptr ? draft.insert_before(present->last_number + 1, line) : draft.append(line);
  return Ok{};
}

}  // namespace

Result<> plan_binding(Planning& planning, const Wishes& wishes) {
  if (wishes.bound_queues.empty()) return Ok{};
  const SiteFile file = NW_TRY(planning.site.queues);
  const std::string starter = NW_TRY(job_starter(planning.scheduler));
  std::vector<std::string> known;
  bool has_added = false;
  for (const syntax::Section& section : file.document.sections) {
    if (!equal_ignoring_case(section.name, "Queue")) continue;
    for (const syntax::Line& line : section.lines) {
      if (lower(line.text).starts_with("queue_name") || lower(line.text).starts_with("job_starter"))
        NW_TRY(syntax::parse_assignment(line));
    }
    const auto name = syntax::find_value(section.lines, "QUEUE_NAME");
    if (!name) continue;
    known.push_back(*name);
    const bool was_named = contains(wishes.bound_queues, *name);
    if (was_named || contains(wishes.bound_queues, "all"))
      has_added |= NW_TRY(plan_starter(planning, section, starter, was_named));
  }
  if (known.empty()) return fail("{} defines no queue", printable(file.path));
  for (const std::string& name : wishes.bound_queues) {
    if (name == "all" || contains(known, name)) continue;
    const std::vector<std::string_view> names{known.begin(), known.end()};
    return fail("{} has no queue {}{}", printable(file.path), quote(name), printable(suggest(name, names)));
  }
  if (has_added) {
    planning.plan.notes.emplace_back(
        "Before you restart, install nodeward-bind at this same path on every host of those queues: a job "
        "fails where its starter is missing.");
  }
  return planning.scheduler == Scheduler::ibm ? Ok{} : plan_esub(planning);
}

}  // namespace nodeward::admin
