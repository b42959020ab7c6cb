#include "agent/batch/lsf_commands/command.hpp"

#include <unistd.h>

#include <array>

#include "agent/base/fd.hpp"
#include "agent/base/table.hpp"
#include "agent/base/text.hpp"

namespace nodeward::lsf_commands {
namespace {

constexpr auto kStandardFlags =
    std::to_array<Flag>({{"h", "", "show this text"}, {"V", "", "show the version"}});

const Flag* find_flag(const LsfCommand& command, std::string_view name) {
  if (name == "-help" || name == "help") name = "h";
  if (name == "-version") name = "V";
  for (const std::span<const Flag> flags : {command.flags, std::span<const Flag>{kStandardFlags}}) {
    if (const auto found = std::ranges::find(flags, name, &Flag::name); found != flags.end()) return &*found;
  }
  return nullptr;
}

// Takes the options of `given[at]`, and the next word too if that is a value.
Result<> read_word(const LsfCommand& command, std::span<const std::string> given, std::size_t& at,
                   Arguments& arguments) {
  const std::string& word = given[at];
  std::string_view rest = std::string_view{word}.substr(1);
  for (bool is_whole = true; !rest.empty(); is_whole = false) {
    const bool is_known =
        is_whole && (find_flag(command, rest) != nullptr || contains(words(command.unsupported), rest));
    const std::string_view name = is_known ? rest : rest.substr(0, 1);
    const Flag* const flag = find_flag(command, name);
    if (flag == nullptr && contains(words(command.unsupported), name))
      return fail("Option -{} is not supported by nodeward", name);
    if (flag == nullptr || (!is_known && name == "h"))
      return fail("Illegal option {}; see {} -h", quote(word), command.name);
    rest.remove_prefix(name.size());
    const bool takes_value = !flag->value_name.empty();
    if (takes_value && rest.empty() && at + 1 == given.size()) return fail("Option -{} needs a value", name);
    const std::string_view value = !takes_value   ? ""
                                   : rest.empty() ? std::string_view{given[++at]}
                                                  : trim(std::exchange(rest, {}));
    arguments.options.emplace_back(flag->name, value);
  }
  return Ok{};
}

std::string help_of(const LsfCommand& command) {
  TextTable table{"lll"};
  for (const std::span<const Flag> flags : {command.flags, std::span<const Flag>{kStandardFlags}}) {
    for (const Flag& flag : flags)
      table.add({"", formatted("-{} {}", flag.name, flag.value_name), std::string{flag.help}});
  }
  return formatted("Usage: {} [OPTION]... {}\n{}.\n\n{}", command.name, command.operands, command.summary,
                   table.text());
}

Result<Output> outcome_of(const LsfCommand& command, std::span<const std::string> given,
                          const Environment& environment) {
  const Arguments arguments = NW_TRY(read_flags(command, given));
  if (arguments.has("h")) return Output{help_of(command)};
  if (arguments.has("V")) return Output{formatted("{} (nodeward) {}\n", command.name, version())};
  // Some tools pass an empty word where they have no argument.
  if (command.operands.empty() && !join(arguments.operands, "").empty())
    return fail("Unexpected argument {}; see {} -h", quote(arguments.operands.front()), command.name);
  return command.run(arguments, environment);
}

}  // namespace

Result<Arguments> read_flags(const LsfCommand& command, std::span<const std::string> given) {
  const std::vector<std::string> filtered =
      command.filter_words != nullptr ? command.filter_words(given) : std::vector<std::string>{};
  if (command.filter_words != nullptr) given = filtered;
  Arguments arguments;
  bool has_options = true;
  for (std::size_t at = 0; at < given.size(); ++at) {
    if (has_options && given[at] == "--") {
      has_options = false;
    } else if (has_options && given[at].size() > 1 && given[at].starts_with('-')) {
      NW_TRY(read_word(command, given, at, arguments));
    } else {
      arguments.operands.push_back(given[at]);
      has_options &= !command.operands_end_options;
    }
  }
  return arguments;
}

std::span<const LsfCommand* const> all_commands() {
  static constexpr std::array kAll{&kBsub,    &kBjobs,   &kBhist,      &kBkill,   &kBstop,
                                   &kBresume, &kBpeek,   &kBrun,       &kBlaunch, &kBhosts,
                                   &kBqueues, &kBmgroup, &kBparams,    &kLsload,  &kLshosts,
                                   &kLsinfo,  &kLsid,    &kLsclusters, &kBadmin,  &kLsadmin};
  return kAll;
}

int run_command(const LsfCommand& command, std::span<const std::string> given,
                const Environment& environment) {
  const Result<Output> outcome = outcome_of(command, given, environment);
  const auto explain =
      command.explain != nullptr ? command.explain : [](const Error& error) { return error.message; };
  Output output = outcome ? *outcome : Output{.err = explain(outcome.error()) + "\n", .status = kRefused};
  if (const Result<> printed = print(output.out); !printed)
    output = {.err = printed.error().message + "\n", .status = kRefused};
  // A message may carry another user's text, so it is made printable.
  std::string err;
  for (const std::string_view line : split(output.err, '\n')) err += printable(line) + "\n";
  static_cast<void>(write_all(STDERR_FILENO, err));
  return output.status;
}

Output output_of(const protocol::Outcomes& outcomes) {
  Output output;
  for (const auto& [is_fine, text] : outcomes.lines) {
    (is_fine ? output.out : output.err) += printable(text) + "\n";
    if (!is_fine) output.status = kRefused;
  }
  return output;
}

}  // namespace nodeward::lsf_commands
