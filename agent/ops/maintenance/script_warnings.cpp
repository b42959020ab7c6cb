#include "agent/ops/maintenance/script_warnings.hpp"

#include <array>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::maintenance {
namespace {

constexpr auto kBashSyntax =
    std::to_array<std::string_view>({"<<<", "[[ ", "=(", "&>", " <(", "pipefail", "${!", "|&", "for (("});
constexpr auto kBashCommands = std::to_array<std::string_view>(
    {"source", "function", "declare", "shopt", "pushd", "popd", "let", "mapfile"});

constexpr std::string_view kNameCharacters =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";

std::string_view without_comment(std::string_view line) {
  return trim(line).starts_with('#') ? "" : trim(line.substr(0, line.find(" #")));
}

// Whether these options of `set` or of a shell turn -e on.
bool has_errexit(std::span<const std::string_view> options) {
  return std::ranges::any_of(options, [](std::string_view option) {
    return option == "errexit" ||
           (option.starts_with('-') && !option.starts_with("--") && contains(option, 'e'));
  });
}

// True where a command can fail, and the script still end with status 0.
bool ignores_failures(std::string_view script) {
  bool may_have_failed = false;
  for (const std::string_view line : split(script, '\n')) {
    for (const std::string_view command : split(without_comment(line), ';')) {
      const std::vector<std::string_view> parts = words(command);
      if (parts.empty()) continue;
      if (may_have_failed) return true;
      if (parts.front() == "set" && has_errexit(parts)) return false;
      const bool is_joined = parts.back() == "&&" || parts.back() == "\\";
      const bool cannot_fail = parts.front() == "set" || (parts.size() == 1 && contains(command, '='));
      may_have_failed = !is_joined && !cannot_fail && command.find("|| exit") == std::string_view::npos;
    }
  }
  return false;
}

// "line 3 has `<<<`". Empty if there is none.
std::string find_bashism(std::string_view script) {
  for (int number = 1; !script.empty(); ++number) {
    std::string_view code = without_comment(take_until(script, '\n'));
    for (const std::string_view syntax : kBashSyntax) {
      if (code.find(syntax) != std::string_view::npos)
        return formatted("line {} has {}", number, quote(trim(syntax)));
    }
    const std::string commands = replace_all(replace_all(code, "&&", ";"), "||", ";");
    for (std::string_view command : split(commands, ';')) {
      if (const std::string_view name = take_word(command); contains(kBashCommands, name))
        return formatted("line {} has {}", number, quote(name));
    }
    const std::string_view expansion = code.substr(std::min(code.find("${"), code.size()));
    const std::size_t after_name = expansion.find_first_not_of(kNameCharacters, 2);
    if (after_name != std::string_view::npos && contains(std::string_view{"/[^,"}, expansion[after_name]))
      return formatted("line {} has {}", number, quote(expansion.substr(0, after_name + 1)));
  }
  return "";
}

}  // namespace

std::vector<std::string> script_warnings(std::string_view script, const RolloutPlan& plan) {
  std::vector<std::string> warnings;
  if (plan.payload.reboots_unseen && plan.check.empty())
    warnings.emplace_back("this script's own reboot looks just like a crash in mid-script; give a --check");

  const bool names_interpreter = script.starts_with("#!");
  std::vector<std::string_view> interpreter =
      words(names_interpreter ? script.substr(2, script.find('\n') - 2) : "");
  if (!interpreter.empty() && base_name(interpreter.front()) == "env") interpreter.erase(interpreter.begin());
  const std::string_view shell = interpreter.empty() ? "sh" : base_name(interpreter.front());
  if (!contains(words("sh dash bash ksh zsh"), shell)) return warnings;

  if (plan.check.empty() && !has_errexit(interpreter) && ignores_failures(script)) {
    warnings.emplace_back(
        "the script has no `set -e`, and there is no --check. If a command before its last one fails, the "
        "host "
        "still counts as done");
  }
  if (const std::string found = find_bashism(script); !found.empty() && (shell == "sh" || shell == "dash")) {
    warnings.push_back(formatted(
        "{}, which needs bash, but {}; begin it with #!/bin/bash", found,
        names_interpreter ? "the script's #! line names sh" : "a script with no #! line is run by sh"));
  }
  return warnings;
}

}  // namespace nodeward::maintenance
