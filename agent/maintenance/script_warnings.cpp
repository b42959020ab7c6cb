#include "agent/maintenance/script_warnings.hpp"

#include <array>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::maintenance {
namespace {

constexpr auto kBashSyntax =
    std::to_array<std::string_view>({"<<<", "[[ ", "=(", "&>", " <(", "pipefail", "${!", "|&"});
constexpr auto kBashCommands = std::to_array<std::string_view>(
    {"source", "function", "declare", "shopt", "pushd", "popd", "let", "mapfile"});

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
  std::size_t commands = 0;
  for (const std::string_view line : split(script, '\n')) {
    for (const std::string_view command : split(without_comment(line), ';')) {
      const std::vector<std::string_view> parts = words(command);
      if (parts.empty()) continue;
      if (parts.front() == "set" && has_errexit(parts)) return false;
      const bool is_joined = parts.back() == "&&" || parts.back() == "\\";
      if (!is_joined && command.find("|| exit") == std::string_view::npos) ++commands;
    }
  }
  return commands > 1;
}

// "line 3 has `<<<`". Empty if there is none.
std::string find_bashism(std::string_view script) {
  for (int number = 1; !script.empty(); ++number) {
    std::string_view code = without_comment(take_until(script, '\n'));
    for (const std::string_view syntax : kBashSyntax) {
      if (code.find(syntax) != std::string_view::npos)
        return formatted("line {} has {}", number, quote(trim(syntax)));
    }
    if (const std::string_view command = take_word(code); contains(kBashCommands, command))
      return formatted("line {} has {}", number, quote(command));
  }
  return "";
}

}  // namespace

std::vector<std::string> script_warnings(std::string_view script, const Plan& plan) {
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
