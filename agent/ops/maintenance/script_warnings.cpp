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

// The words of its #! line.
Argv interpreter_of(std::string_view script) {
  if (!script.starts_with("#!")) return {"/bin/sh"};
  const std::vector<std::string_view> parts = words(script.substr(2, script.find('\n') - 2));
  return {parts.begin(), parts.end()};
}

// Empty if it is no shell.
std::string shell_in(const Argv& interpreter) {
  for (const std::string& word : interpreter) {
    if (contains(words("sh dash bash ksh zsh"), base_name(word))) return std::string{base_name(word)};
    if (base_name(word) != "env" && !word.starts_with('-') && !contains(word, '=')) break;
  }
  return "";
}

}  // namespace

Argv strict_shell_for(std::string_view script) {
  Argv argv = interpreter_of(script);
  if (shell_in(argv).empty()) return {};
  argv.insert(argv.back() == "-" || argv.back() == "--" ? argv.end() - 1 : argv.end(), "-e");
  return argv;
}

std::vector<std::string> script_warnings(std::string_view script, const RolloutPlan& plan) {
  std::vector<std::string> warnings;
  if (plan.payload.reboots_unseen && plan.check.empty())
    warnings.emplace_back("this script's own reboot looks just like a crash in mid-script; give a --check");

  const bool names_interpreter = script.starts_with("#!");
  const std::string shell = shell_in(interpreter_of(script));
  if (const std::string found = find_bashism(script); !found.empty() && (shell == "sh" || shell == "dash")) {
    warnings.push_back(formatted(
        "{}, which needs bash, but {}; begin it with #!/bin/bash", found,
        names_interpreter ? "the script's #! line names sh" : "a script with no #! line is run by sh"));
  }
  return warnings;
}

}  // namespace nodeward::maintenance
