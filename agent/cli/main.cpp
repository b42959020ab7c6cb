#include <array>

#include "agent/base/fd.hpp"
#include "agent/base/table.hpp"
#include "agent/base/text.hpp"
#include "agent/cli/verb.hpp"

namespace nodeward::cli {
namespace {

constexpr std::string_view kProgram = "nodeward";
constexpr std::array kVerbs{&kCheck, &kPlace, &kTopology, &kAudit};

std::string_view name_of(const Verb* verb) { return verb->command.name.substr(kProgram.size() + 1); }

int give_up(const Error& error, int status) {
  complain(kProgram, error.message);
  return status;
}

int deliver(const Answer& answer) {
  const Result<> printed = print(answer.text);
  return printed ? answer.status : give_up(printed.error(), kNo);
}

int run_verb(const Verb& verb, const std::vector<std::string>& argv) {
  const Result<Arguments> arguments = read_arguments(verb.command, argv);
  if (!arguments) return give_up(arguments.error(), kBadInput);
  if (const auto text = help_or_version(verb.command, *arguments)) return deliver({*text});
  if (!arguments->operands.empty()) {
    return give_up(
        fail("unexpected argument {}; see {} --help", quote(arguments->operands.front()), verb.command.name),
        kBadInput);
  }
  const Result<Answer> answer = verb.run(*arguments, Environment::of_this_process());
  return answer ? deliver(*answer) : give_up(answer.error(), verb.status_on_error);
}

int run(const std::vector<std::string>& argv) {
  TextTable summaries{"lll"};
  std::vector<std::string_view> names;
  for (const Verb* verb : kVerbs) {
    names.push_back(name_of(verb));
    summaries.add({"", std::string{name_of(verb)}, std::string{verb->summary}});
  }
  const std::string introduction = "Usage: nodeward VERB [OPTION]...\n\n" + summaries.text() + "\nOptions:";
  const Command command{.name = kProgram,
                        .introduction = introduction,
                        .closing = "`nodeward VERB --help` tells more.",
                        .options_end_at_first_operand = true};
  const Result<Arguments> arguments = read_arguments(command, argv);
  if (!arguments) return give_up(arguments.error(), kBadInput);
  if (const auto text = help_or_version(command, *arguments)) return deliver({*text});
  if (arguments->operands.empty()) return give_up(fail("no verb given{}", suggest("", names)), kBadInput);

  const std::string& name = arguments->operands.front();
  const auto* const verb = std::ranges::find(kVerbs, name, name_of);
  if (verb == kVerbs.end())
    return give_up(fail("unknown verb {}{}", quote(name), suggest(name, names)), kBadInput);
  return run_verb(**verb, arguments->operands);
}

}  // namespace
}  // namespace nodeward::cli

int main(int argc, char** argv) { return nodeward::cli::run({argv, argv + argc}); }
