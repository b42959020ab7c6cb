#include "agent/base/options.hpp"

#include <getopt.h>

#include "agent/base/environment.hpp"
#include "agent/base/table.hpp"
#include "agent/base/text.hpp"

namespace nodeward {
namespace {

constexpr int kFirstLongCode = 256;

std::vector<Option> all_options(const Command& command) {
  std::vector<Option> options{command.options.begin(), command.options.end()};
  options.push_back({"help", 'h', "", "show this text"});
  options.push_back({"version", 0, "", "show the version"});
  return options;
}

}  // namespace

std::optional<std::string> Arguments::last(std::string_view name) const {
  std::vector<std::string> values = all(name);
  if (values.empty()) return std::nullopt;
  return std::move(values.back());
}

std::vector<std::string> Arguments::all(std::string_view name) const {
  std::vector<std::string> values;
  for (const auto& [option, value] : options) {
    if (option == name) values.push_back(value);
  }
  return values;
}

Result<std::optional<int>> Arguments::integer(std::string_view name, int minimum, int maximum) const {
  const auto text = last(name);
  if (!text) return std::optional<int>{};
  const auto value = parse_integer<int>(*text);
  if (value && *value >= minimum && *value <= maximum) return value;
  return fail("--{} takes a whole number from {} to {}, not {}", name, minimum, maximum, quote(*text));
}

Result<Arguments> read_arguments(const Command& command, std::span<const std::string> argv) {
  const std::vector<Option> options = all_options(command);
  std::string letters = command.options_end_at_first_operand ? "+:" : ":";
  std::vector<option> table;
  for (const Option& each : options) {
    const int takes_value = each.value_name.empty()            ? no_argument
                            : each.value_name.starts_with('[') ? optional_argument
                                                               : required_argument;
    const int code = each.letter != 0 ? each.letter : kFirstLongCode + static_cast<int>(table.size());
    table.push_back({each.name, takes_value, nullptr, code});
    if (each.letter != 0) letters.append(1, each.letter).append(takes_value == no_argument ? "" : ":");
  }
  table.push_back({});

  std::vector<char*> pointers = c_strings(argv);
  const auto count = static_cast<int>(argv.size());
  Arguments arguments;
  if (const auto dashes = std::ranges::find(argv, "--"); dashes != argv.end())
    arguments.words_after_dashes = static_cast<std::size_t>(argv.end() - dashes - 1);
  optind = 0;  // makes getopt start afresh
  for (int code = 0;
       (code = ::getopt_long(count, pointers.data(), letters.c_str(), table.data(), nullptr)) >= 0;) {
    const auto found = std::ranges::find(table, code, &option::val);
    if (found != table.end()) {
      arguments.options.emplace_back(found->name, optarg != nullptr ? optarg : "");
      // getopt takes an optional value only after an equals sign.
      if (found->has_arg == optional_argument && optarg == nullptr && optind < count &&
          *pointers[static_cast<std::size_t>(optind)] != '-')
        arguments.options.back().second = pointers[static_cast<std::size_t>(optind++)];
      continue;
    }
    const std::string_view word = pointers[static_cast<std::size_t>(optind - 1)];
    if (code == ':') return fail("{} needs a value; see {} --help", quote(word), command.name);
    const bool unknown_letter = optopt != 0 && std::ranges::find(table, optopt, &option::val) == table.end();
    const std::string given =
        unknown_letter ? std::string{'-', static_cast<char>(optopt)} : std::string{word};
    return fail("unknown option {}; see {} --help", quote(given), command.name);
  }
  arguments.operands.assign(pointers.begin() + std::min(optind, count), pointers.end() - 1);
  return arguments;
}

std::string_view version() {
  // The mark stays in the file, where `setup` reads it without running the program.
  static const char* const volatile marked = "@(#)nodeward " NODEWARD_VERSION;
  const std::string_view text = marked;
  return text.substr(text.find(' ') + 1);
}

std::optional<std::string> help_or_version(const Command& command, const Arguments& arguments) {
  if (arguments.has("version")) return formatted("{} {}\n", command.name, version());
  if (!arguments.has("help")) return std::nullopt;
  TextTable table{"lll"};
  for (const Option& each : all_options(command)) {
    const std::string letter = each.letter != 0 ? formatted("-{},", each.letter) : "   ";
    table.add({"", formatted("{} --{} {}", letter, each.name, each.value_name), std::string{each.help}});
  }
  return formatted("{}\n\n{}\n{}\n", command.introduction, table.text(), command.closing);
}

}  // namespace nodeward
