#include "agent/ops/site/job_starter.hpp"

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/ops/site/site_programs.hpp"

namespace nodeward::site {

// `command` keeps a file that cannot be read after all from ending the shell.
// `for` sets a variable without an `=`, which LSF would misread.
std::string starter_text(std::string_view script, TellsPlace tells) {
  return tells == TellsPlace::yes
             ? formatted("if test -r {0}; then for nodeward_starter in {0}; do command . {0}; done; fi;",
                         script)
             : formatted("if test -r {0}; then command . {0}; fi;", script);
}

std::string OurStarter::without_ours() const { return std::string{trim(formatted("{} {}", before, after))}; }

std::string OurStarter::with_ours(std::string_view text) const {
  return std::string{trim(before.ends_with(';') ? formatted("{} {} {}", before, text, after)
                                                : formatted("{} {}", text, without_ours()))};
}

std::optional<OurStarter> find_our_starter(std::string_view value) {
  using Form = OurStarter::Form;
  const std::vector<std::string_view> all = words(value);
  const auto found = [&](Form form, const std::string& script,
                         const std::string& text) -> std::optional<OurStarter> {
    const std::vector<std::string_view> ours = words(text);
    const auto match = std::ranges::search(all, ours);
    if (match.empty()) return std::nullopt;
    const auto start = static_cast<std::size_t>(match.front().data() - value.data());
    const auto end = static_cast<std::size_t>(match.back().data() - value.data()) + match.back().size();
    const std::string before{trim(value.substr(0, start))};
    if (form == Form::current && !before.empty() && !before.ends_with(';')) form = Form::misplaced;
    return OurStarter{form, script, before, std::string{trim(value.substr(end))}};
  };
  for (const std::string_view word : all) {
    if (word.ends_with("/nodeward/starter.sh;")) {
      const std::string script{word.substr(0, word.size() - 1)};
      auto current = found(Form::current, script, starter_text(script));
      if (!current) current = found(Form::current, script, starter_text(script, TellsPlace::yes));
      return current ? current : found(Form::sourced, script, formatted(". {}", word));
    }
    if (word.ends_with("/nodeward-bind")) {
      return found(Form::wrapper, resolve_path(directory_name(word), "../libexec/nodeward/starter.sh"),
                   formatted("{} --on-full unbound --", word));
    }
  }
  return std::nullopt;
}

std::vector<QueueStarter> list_starters(const syntax::Document& queues) {
  std::vector<QueueStarter> starters;
  for (const syntax::Section& section : queues.sections) {
    const auto name = syntax::find_value(section.lines, "QUEUE_NAME");
    if (!equal_ignoring_case(section.name, "Queue") || !name) continue;
    starters.push_back({*name, &section, find_assignment(section.lines, "JOB_STARTER"),
                        syntax::find_value(section.lines, "JOB_STARTER").value_or("")});
  }
  return starters;
}

}  // namespace nodeward::site
