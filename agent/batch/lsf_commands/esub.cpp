#include "agent/batch/lsf_commands/esub.hpp"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "agent/base/child.hpp"
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/base/trust.hpp"
#include "agent/lsf/settings/site_resources.hpp"

namespace nodeward::lsf_commands {
namespace {

constexpr int kAbortStatus = 97;

// Each parameter, after LSB_SUB_, and the option that it stands for.
constexpr auto kEsubParameters = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"JOB_NAME", "J"},
    {"QUEUE", "q"},
    {"IN_FILE", "i"},
    {"OUT_FILE", "o"},
    {"ERR_FILE", "e"},
    {"RES_REQ", "R"},
    {"HOSTS", "m"},
    {"EXCLUSIVE", "x"},
    {"RERUNNABLE", "r"},
    {"HOLD", "H"},
    {"DEPEND_COND", "w"},
    {"PROJECT_NAME", "P"},
    {"USER_GROUP", "G"},
    {"JOB_GROUP", "g"},
    {"MAIL_USER", "u"},
    {"ADDITIONAL", "a"},
});

// "4,8" from -n 4,8, and "4,4" from -n 4.
std::pair<std::string, std::string> slot_range(const Arguments& arguments) {
  const std::string slots = arguments.last("n").value_or("1");
  return {slots.substr(0, slots.find(',')), slots.substr(slots.find(',') + 1)};
}

bool is_switch(std::string_view option) {
  return std::ranges::find(kBsub.flags, option, &Flag::name)->value_name.empty();
}

// Esubs read this file with the shell's `.`, so each value is quoted.
std::string parameter_file(const Arguments& arguments, std::string_view command) {
  const auto line = [](std::string_view name, std::string value) {
    for (const char* special : {"\\", "\"", "$", "`"})
      value = replace_all(value, special, formatted("\\{}", special));
    return formatted("LSB_SUB_{}=\"{}\"\n", name, value);
  };
  std::string text = line("COMMAND_LINE", std::string{command});
  for (const auto& [name, option] : kEsubParameters) {
    if (!arguments.has(option)) continue;
    const bool repeats = option == "R" || option == "m" || option == "a";
    text += is_switch(option) ? formatted("LSB_SUB_{}=Y\n", name)
                              : line(name, repeats ? join(arguments.all(option), " ")
                                                   : arguments.last(option).value_or(""));
  }
  const auto [minimum, maximum] = slot_range(arguments);
  if (arguments.has("n") && is_digits(minimum) && is_digits(maximum))
    text += formatted("LSB_SUB_NUM_PROCESSORS={}\nLSB_SUB_MAX_NUM_PROCESSORS={}\n", minimum, maximum);
  return text;
}

Result<> apply_change(const syntax::Assignment& change, Arguments& arguments) {
  const auto replace = [&](std::string_view option, const std::string& value) {
    std::erase_if(arguments.options, [&](const auto& old) { return old.first == option; });
    if (change.value != "SUB_RESET" && (!is_switch(option) || value == "Y"))
      arguments.options.emplace_back(option, value);
    return Ok{};
  };
  const auto [minimum, maximum] = slot_range(arguments);
  if (change.key == "LSB_SUB_NUM_PROCESSORS")
    return replace("n", formatted("{},{}", change.value, minimum == maximum ? change.value : maximum));
  if (change.key == "LSB_SUB_MAX_NUM_PROCESSORS")
    return replace("n", formatted("{},{}", minimum, change.value));
  for (const auto& [name, option] : kEsubParameters) {
    if (change.key == formatted("LSB_SUB_{}", name)) return replace(option, change.value);
  }
  return fail("The esub sets {}, which nodeward does not support", printable(change.key));
}

// A file in memory. It has no name, so nobody can plant it and it is never left behind.
struct MemoryFile {
  Fd file{::memfd_create("esub", 0)};
  std::string path = formatted("/proc/self/fd/{}", file.get());

  [[nodiscard]] Result<std::vector<syntax::Assignment>> assignments() const {
    const auto document = NW_TRY(syntax::parse_document(NW_TRY(read_file(path)), "the esub's output"));
    if (!document.mistakes.empty()) return document.mistakes.front();
    std::vector<syntax::Assignment> all;
    for (const syntax::Line& line : document.loose_lines)
      all.push_back(NW_TRY(syntax::parse_assignment(line)));
    return all;
  }
};

Result<> run_esub(const syntax::SiteFiles& files, const std::vector<std::string>& argv,
                  std::string_view command, Arguments& arguments, Environment& environment) {
  const std::string& program = argv.front();
  if (::geteuid() == 0)
    NW_TRY(check_only_administrators_can_change(program, settings::SiteResources::read(files).administrators)
               .within("Root will not run the esub"));
  const MemoryFile given;
  const MemoryFile changes;
  const MemoryFile variables;
  NW_TRY(write_all(given.file.get(), parameter_file(arguments, command)).within("The esub's parameters"));
  Environment its = environment;
  its.set("LSB_SUB_PARM_FILE", given.path);
  its.set("LSB_SUB_MODIFY_FILE", changes.path);
  its.set("LSB_SUB_MODIFY_ENVFILE", variables.path);
  its.set("LSB_SUB_ABORT_VALUE", std::to_string(kAbortStatus));
  its.set("LSF_INVOKE_CMD", "bsub");
  its.set(kOwnBsubVariable, "1");
  // Tools read the job's id from our stdout, so the esub's goes to stderr.
  const ChildSpec spec{.argv = argv,
                       .environment = its,
                       .streams = {ChildSpec::kInherited, STDERR_FILENO, ChildSpec::kInherited}};
  const Result<pid_t> child = start_child(spec).within("cannot run " + printable(program));
  if (!child) {
    complain("bsub", child.error().message);
    return fail("Request aborted by esub");
  }
  int status = 0;
  if (::waitpid(*child, &status, 0) != *child) return fail_errno("Cannot run {}", printable(program));
  if (!WIFEXITED(status) || WEXITSTATUS(status) == kAbortStatus) return fail("Request aborted by esub");
  for (const syntax::Assignment& change : NW_TRY(changes.assignments()))
    NW_TRY(apply_change(change, arguments));
  for (const auto& [name, value] : NW_TRY(variables.assignments())) {
    value == "SUB_RESET" ? environment.unset(name) : environment.set(name, value);
  }
  return Ok{};
}

// Removes "name" or "name(first, second)" from `text`. Returns the name and the arguments.
Result<std::vector<std::string>> take_esub_call(std::string_view& text) {
  const std::size_t size = std::min(text.find_first_of(" \t("), text.size());
  std::vector<std::string> call{std::string{text.substr(0, size)}};
  text = trim(text.substr(size));
  if (!text.starts_with('(')) return call;
  if (!contains(text, ')')) return fail("Bad argument for option -a: `(` has no `)`");
  for (const std::string_view argument : split(take_until(text, ')').substr(1), ','))
    call.emplace_back(trim(argument));
  return call;
}

}  // namespace

Result<> run_esubs(const syntax::SiteFiles& files, std::string_view command, Arguments& arguments,
                   Environment& environment) {
  const std::string directory = files.parameter("LSF_SERVERDIR");
  if (!directory.empty() && ::access((directory + "/esub").c_str(), X_OK) == 0)
    NW_TRY(run_esub(files, {directory + "/esub"}, command, arguments, environment));
  const std::string names = files.parameter("LSB_ESUB_METHOD") + " " + join(arguments.all("a"), " ");
  for (std::string_view rest = trim(names); !rest.empty(); rest = trim(rest)) {
    std::vector<std::string> argv = NW_TRY(take_esub_call(rest));
    const std::string name = std::exchange(argv.front(), formatted("{}/esub.{}", directory, argv.front()));
    if (directory.empty() || contains(name, '/') || !exists(argv.front()))
      return fail("There is no esub.{} in LSF_SERVERDIR, for -a or LSB_ESUB_METHOD", printable(name));
    NW_TRY(run_esub(files, argv, command, arguments, environment));
  }
  return Ok{};
}

}  // namespace nodeward::lsf_commands
