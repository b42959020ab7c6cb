#include <array>
#include <csignal>

#include "agent/base/fd.hpp"
#include "agent/base/files.hpp"
#include "agent/base/table.hpp"
#include "agent/base/text.hpp"
#include "agent/batch/lsf_commands/command.hpp"
#include "agent/cli/verb.hpp"
#include "agent/ops/backends/scheduler.hpp"

namespace nodeward::cli {
namespace {

constexpr std::string_view kProgram = "nodeward";
constexpr std::array kVerbs{&kHealth, &kWhy,      &kTop,         &kTopology,  &kAudit,   &kDoctor,
                            &kSetup,  &kMaintain, &kSlurmUpdate, &kElimCheck, &kCapture, &kCheck,
                            &kPlace,  &kSnapshot, &kEsub,        &kKeygen,    &kProfile};

std::string_view name_of(const Verb* verb) {
  return verb->command.name.substr(verb->command.name.rfind(' ') + 1);
}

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
  if (!arguments->operands.empty() && !verb.takes_operands) {
    return give_up(
        fail("unexpected argument {}; see {} --help", quote(arguments->operands.front()), verb.command.name),
        kBadInput);
  }
  const Result<Answer> answer = verb.run(*arguments, Environment::of_this_process());
  return answer ? deliver(*answer) : give_up(answer.error(), verb.status_on_error);
}

int run(std::string_view program, std::span<const Verb* const> verbs, const std::vector<std::string>& argv) {
  TextTable summaries{"lll"};
  std::vector<std::string_view> names;
  for (const Verb* verb : verbs) {
    names.push_back(name_of(verb));
    summaries.add({"", std::string{name_of(verb)}, std::string{verb->summary}});
  }
  std::string introduction = formatted("Usage: {} VERB [OPTION]...\n\n{}\n", program, summaries.text());
  if (program == kProgram) {
    TextTable commands{"lll"};
    for (const lsf_commands::LsfCommand* each : lsf_commands::all_commands())
      commands.add({"", std::string{names.emplace_back(each->name)}, std::string{each->summary}});
    introduction += formatted("These ask nodeward's own dispatcher, and never LSF:\n{}\n", commands.text());
  }
  introduction += "Options:";
  const std::string closing = formatted("`{} VERB --help` tells more.", program);
  const Command command{.name = program,
                        .introduction = introduction,
                        .closing = closing,
                        .options_end_at_first_operand = true};
  const Result<Arguments> arguments = read_arguments(command, argv);
  if (!arguments) return give_up(arguments.error(), kBadInput);
  if (const auto text = help_or_version(command, *arguments)) return deliver({*text});
  if (arguments->operands.empty()) return give_up(fail("no verb given{}", suggest("", names)), kBadInput);

  const std::string& name = arguments->operands.front();
  const auto verb = std::ranges::find(verbs, name, name_of);
  if (verb == verbs.end())
    return give_up(fail("unknown verb {}{}", quote(name), suggest(name, names)), kBadInput);
  if (!(*verb)->verbs.empty()) return run((*verb)->command.name, (*verb)->verbs, arguments->operands);
  return run_verb(**verb, arguments->operands);
}

// One of LSF's commands is named by a link to this program, or by the first argument.
int run_any(const std::vector<std::string>& argv) {
  const auto all = lsf_commands::all_commands();
  for (std::size_t at = 0; at < std::min<std::size_t>(argv.size(), 2); ++at) {
    const auto command = std::ranges::find(all, base_name(argv[at]), &lsf_commands::LsfCommand::name);
    if (command == all.end()) continue;
    const Environment environment = Environment::of_this_process();
    if (at > 0 && backends::has_real_lsf(environment))
      warn_user(formatted("this asks nodeward's own dispatcher, and not LSF; for LSF, run `{}`", argv[at]));
    return run_command(**command, std::span{argv}.subspan(at + 1), environment);
  }
  return run(kProgram, kVerbs, argv);
}

}  // namespace
}  // namespace nodeward::cli

int main(int argc, char** argv) {
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));  // ignored, it would take the children's statuses away
  return nodeward::cli::run_any({argv, argv + argc});
}
