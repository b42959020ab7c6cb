// Has each queue append a job's account to the job's own file, through POST_EXEC.
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/ops/setup/setup.hpp"
#include "agent/ops/site/site_programs.hpp"

namespace nodeward::setup {
namespace {

constexpr std::string_view kKey = "POST_EXEC";

// A whole command, which does nothing on a host that lacks the file. The site's own comes after it, and so
// keeps its exit status.
std::string hook_text(std::string_view path) { return formatted("if test -x {0}; then {0}; fi;", path); }

// Empty if the value has none.
std::string find_hook(const std::string& value) {
  for (const std::string_view word : words(value)) {
    const std::string text = hook_text(word.substr(0, word.size() - 1));
    if (word.ends_with("/why-hook;") && value.find(text) != std::string::npos) return text;
  }
  return "";
}

}  // namespace

Result<> plan_why_hook(Planning& planning) {
  const std::string path = NW_TRY(find_plainly_named_file("why-hook"));
  const site::SiteFile file = NW_TRY(planning.site.queues);
  const std::size_t edits_before = planning.edits.size();
  for (const site::QueueStarter& queue : site::list_starters(file.document)) {
    const syntax::Line* const line = site::find_assignment(queue.section->lines, kKey);
    const std::string value = syntax::find_value(queue.section->lines, kKey).value_or("");
    if (line == nullptr) {
      NW_TRY(add_to_queue(planning, *queue.section, kKey, hook_text(path)));
    } else if (find_hook(value).empty()) {
      NW_TRY(planning.edit_of(line->path))
          ->change_value(*line, std::string{trim(hook_text(path) + " " + value)});
    }
  }
  if (planning.edits.size() > edits_before)
    planning.plan.notes.emplace_back("Jobs get their accounts on the hosts where nodewardd runs.");
  return Ok{};
}

Result<> remove_why_hook(Planning& planning, const site::SiteFile& queues) {
  for (const site::QueueStarter& queue : site::list_starters(queues.document)) {
    const std::string value = syntax::find_value(queue.section->lines, kKey).value_or("");
    const std::string ours = find_hook(value);
    if (ours.empty()) continue;
    const syntax::Line& line = *site::find_assignment(queue.section->lines, kKey);
    FileEdit& edit = *NW_TRY(planning.edit_of(line.path));
    const std::string rest{trim(replace_all(value, ours, ""))};
    rest.empty() ? edit.remove(line) : edit.change_value(line, rest);
  }
  return Ok{};
}

}  // namespace nodeward::setup
