#include "agent/batch/lsf_commands/job_options.hpp"

#include <array>
#include <csignal>

#include "agent/base/text.hpp"
#include "agent/lsf/resreq/gpu_option.hpp"
#include "agent/lsf/syntax/document.hpp"
#include "agent/lsf/syntax/values.hpp"

namespace nodeward::lsf_commands {
namespace {

constexpr std::size_t kLongestCommandShown = 4094;

Error bad_argument(std::string_view option) { return fail("Bad argument for option -{}", option); }

Result<> read_slots(std::string_view text, protocol::JobSpec& spec) {
  const bool has_range = contains(text, ',');
  spec.min_slots = parse_integer<int>(trim(take_until(text, ','))).value_or(0);
  spec.max_slots = has_range ? parse_integer<int>(trim(text)).value_or(0) : spec.min_slots;
  if (spec.min_slots < 1 || spec.max_slots < spec.min_slots) return bad_argument("n");
  return Ok{};
}

// "name", or "name[1-100:2,205]%10".
Result<> read_name(std::string_view text, protocol::JobSpec& spec) {
  const Error bad = fail("{}: Bad job name; an array is written name[1-100:2,205]%10", printable(text));
  const bool is_array = contains(text, '[');
  spec.name = take_until(text, '[');
  if (!is_array) return Ok{};
  if (!contains(text, ']')) return bad;
  spec.array = protocol::parse_index_ranges(take_until(text, ']')).value_or(spec.array);
  if (text.starts_with('%')) spec.array_limit = parse_integer<int>(text.substr(1)).value_or(0);
  if (spec.array.empty() || (!text.empty() && spec.array_limit.value_or(0) < 1)) return bad;
  return Ok{};
}

// From the smallest unit up.
std::vector<int> colon_numbers(std::string_view text) {
  std::vector<int> numbers;
  for (const std::string_view piece : split(text, ':')) {
    if (!is_digits(piece) || piece.size() > 6 || text.ends_with(':')) return {};
    numbers.insert(numbers.begin(), parse_integer<int>(piece).value_or(0));
  }
  return numbers;
}

// Empty if the option is missing, or 0.
Result<std::optional<std::chrono::seconds>> read_time(const Arguments& arguments, std::string_view option) {
  // A host after a slash would scale the time by CPU factors. Our limits are never scaled.
  const std::string text = arguments.last(option).value_or("0");
  const auto time = syntax::parse_hours_and_minutes(option == "c" ? text.substr(0, text.find('/')) : text);
  if (!time) return fail("{}: expected minutes, or hours:minutes", bad_argument(option).message);
  return time->count() == 0 ? std::nullopt : std::optional<std::chrono::seconds>{*time};
}

Result<> read_times(const Arguments& arguments, protocol::JobSpec& spec) {
  spec.run_limit = NW_TRY(read_time(arguments, "W"));
  // Tools round a time down, so 0 means less than a minute.
  if (!spec.run_limit && arguments.has("W")) spec.run_limit = std::chrono::seconds{59};
  spec.cpu_limit = NW_TRY(read_time(arguments, "c"));
  if (!spec.cpu_limit && arguments.has("c")) spec.cpu_limit = std::chrono::seconds{59};
  spec.estimated_run_time = NW_TRY(read_time(arguments, "We"));
  if (!arguments.has("wa") && !arguments.has("wt")) return Ok{};
  const auto time = NW_TRY(read_time(arguments, "wt"));
  if (!time || !arguments.has("wa"))
    return fail("-wa and -wt must be given together, with a time of at least a minute");
  spec.warning_time = *time;
  spec.warning_signal = NW_TRY(signal_number(arguments.last("wa").value_or("")));
  return spec.warning_signal > 0 ? Result<>{Ok{}} : bad_argument("wa");
}

// 0 if the option is missing.
Result<int> read_positive(const Arguments& arguments, std::string_view option) {
  const int number = parse_integer<int>(trim(arguments.last(option).value_or(""))).value_or(0);
  if (number < 1 && arguments.has(option)) return bad_argument(option);
  return number;
}

// [[[year:]month:]day:]hour:minute, at its next occurrence.
Result<protocol::Time> read_begin(std::string_view text, protocol::Time now) {
  const std::vector<int> numbers = colon_numbers(text);
  const std::time_t seconds = std::chrono::system_clock::to_time_t(now);
  std::tm when{};
  ::localtime_r(&seconds, &when);
  const std::array fields{&when.tm_min, &when.tm_hour, &when.tm_mday, &when.tm_mon, &when.tm_year};
  constexpr std::array kMin{0, 0, 1, 1, 1970};
  constexpr std::array kMax{59, 23, 31, 12, 2200};
  constexpr std::array kOrigin{0, 0, 0, 1, 1900};
  bool is_sane = numbers.size() >= 2 && numbers.size() <= fields.size();
  for (std::size_t at = 0; is_sane && at < numbers.size(); ++at) {
    is_sane = numbers[at] >= kMin.at(at) && numbers[at] <= kMax.at(at);
    *fields.at(at) = numbers[at] - kOrigin.at(at);
  }
  if (!is_sane) return fail("{}: expected [[[year:]month:]day:]hour:minute", bad_argument("b").message);
  when.tm_sec = 0;
  when.tm_isdst = -1;
  if (std::tm trial = when; std::mktime(&trial) + 60 <= seconds && numbers.size() < fields.size())
    ++*fields.at(numbers.size());
  const int day = when.tm_mday;
  const protocol::Time time{std::chrono::seconds{std::max<std::time_t>(std::mktime(&when), 0)}};
  if (numbers.size() > 2 && when.tm_mday != day)
    return fail("{}: that month has no day {}", bad_argument("b").message, day);
  return time;
}

Result<> read_host_file(const std::string& path, protocol::JobSpec& spec) {
  const syntax::Document document = NW_TRY(syntax::read_document(path));
  if (!document.mistakes.empty()) return document.mistakes.front();
  for (const syntax::Line& line : document.loose_lines) {
    const std::vector<std::string_view> fields = words(line.text);
    const int slots = fields.size() == 1 ? 1 : parse_integer<std::uint16_t>(fields[1]).value_or(0);
    if (fields.size() > 2 || slots < 1)
      return line.mistake("expected a host's name and perhaps a number of slots");
    if (!spec.host_file.empty() && spec.host_file.back().first == fields[0]) {
      spec.host_file.back().second += slots;
    } else {
      spec.host_file.emplace_back(fields[0], slots);
    }
  }
  if (spec.host_file.empty()) return fail("{} names no host", printable(path));
  return Ok{};
}

// Split at commas outside quotes, which are dropped.
std::vector<std::string> environment_items(std::string_view list) {
  std::vector<std::string> items(1);
  while (!list.empty()) {
    const char c = list.front();
    list.remove_prefix(1);
    const bool is_quote = (c == '"' || c == '\'') && contains(list, c);
    if (c == ',') items.emplace_back();
    if (c != ',') items.back() += is_quote ? take_until(list, c) : std::string_view{&c, 1};
  }
  return items;
}

// "all", "none", or a list such as "all, ~SECRET, MODE=fast" or "PATH, HOME".
Result<std::vector<std::string>> read_environment(std::string_view list, const Environment& own,
                                                  const Environment& least) {
  Environment chosen = least;
  std::vector<std::pair<std::string, std::string>> assigned;  // these outrank a later `all`
  for (const std::string& whole : environment_items(list)) {
    std::string_view item = trim(whole);
    const bool assigns = contains(item, '=');
    const std::string_view name = take_until(item, '=');
    if (name.empty() || name == "~") return bad_argument("env");
    if (assigns) {
      chosen.set(name, item);
      assigned.emplace_back(name, item);
    } else if (equal_ignoring_case(name, "all")) {
      chosen = own;
      for (const auto& [earlier, value] : assigned) chosen.set(earlier, value);
    } else if (equal_ignoring_case(name, "none")) {
      chosen = least;
      assigned.clear();
    } else if (name.starts_with('~')) {
      chosen.unset(name.substr(1));
    } else if (const auto value = own.find(name)) {
      chosen.set(name, *value);
    }
  }
  return chosen.entries();
}

// A login shell begins with no more than login(1) would give it, and what -env names.
Result<std::vector<std::string>> environment_of(const Arguments& arguments, const Environment& own,
                                                const std::string& login_shell) {
  const std::string list = join(arguments.all("env"), ",");
  if (login_shell.empty()) return read_environment(arguments.has("env") ? list : "all", own, {});
  Environment fresh{{"PATH=/usr/local/bin:/usr/bin:/bin", "SHELL=" + login_shell}};
  for (const char* name : {"HOME", "USER", "LOGNAME", "TERM", "TZ"}) {
    if (const auto value = own.find(name)) fresh.set(name, *value);
  }
  return arguments.has("env") ? read_environment(list, own, fresh) : fresh.entries();
}

// A script is shown as its commands in a row.
std::string shown_command(const protocol::Payload& payload) {
  std::vector<std::string_view> commands;
  for (const std::string_view line : split(payload.text, '\n')) {
    if (!trim(line).empty() && !trim(line).starts_with('#')) commands.push_back(trim(line));
  }
  return (payload.is_script ? join(commands, ";") : payload.text).substr(0, kLongestCommandShown);
}

Result<> read_placement(const Arguments& arguments, protocol::JobSpec& spec) {
  spec.requirements = requirements_of(arguments);
  spec.gpus = arguments.last("gpu").value_or("");
  if (arguments.has("gpu")) NW_TRY(resreq::parse_gpu_option(spec.gpus).within(bad_argument("gpu").message));
  spec.hosts = join(arguments.all("m"), " ");
  if (const auto slots = arguments.last("n")) NW_TRY(read_slots(*slots, spec));
  spec.host_count = NW_TRY(read_positive(arguments, "nnodes"));
  if (spec.host_count > 0) {
    if (spec.min_slots != spec.max_slots || arguments.has("hostfile"))
      return fail("-nnodes cannot be used with a range in -n, or with -hostfile");
    spec.is_exclusive = true;
    spec.takes_all_slots = !arguments.has("n");
    if (spec.takes_all_slots) spec.min_slots = spec.max_slots = spec.host_count;
  }
  const auto host_file = arguments.last("hostfile");
  if (!host_file) return Ok{};
  if (arguments.has("n") || arguments.has("m") || arguments.has("R"))
    return fail("-hostfile cannot be used with -n, -m or -R");
  NW_TRY(read_host_file(*host_file, spec));
  std::int64_t slots = 0;
  for (const auto& [host, count] : spec.host_file) slots += count;
  spec.min_slots = spec.max_slots = static_cast<int>(std::min<std::int64_t>(slots, INT32_MAX));
  return Ok{};
}

}  // namespace

std::vector<std::string> requirements_of(const Arguments& arguments) {
  std::vector<std::string> texts = arguments.all("R");
  for (std::string& text : texts) {
    const std::string_view whole = trim(text);
    const bool is_quoted =
        whole.size() > 1 && (whole.front() == '"' || whole.front() == '\'') && whole.back() == whole.front();
    if (is_quoted && std::ranges::count(whole, whole.front()) == 2)
      text = std::string{whole.substr(1, whole.size() - 2)};
  }
  return texts;
}

Result<int> signal_number(const std::string& text) {
  // clang-format off
  constexpr auto kSignals = std::to_array<std::pair<std::string_view, int>>({
      {"hup", SIGHUP}, {"int", SIGINT}, {"quit", SIGQUIT}, {"abrt", SIGABRT}, {"kill", SIGKILL}, {"usr1", SIGUSR1},
      {"segv", SIGSEGV}, {"usr2", SIGUSR2}, {"pipe", SIGPIPE}, {"alrm", SIGALRM}, {"term", SIGTERM}, {"cont", SIGCONT},
      {"stop", SIGSTOP}, {"tstp", SIGTSTP}, {"urg", SIGURG}, {"xcpu", SIGXCPU}, {"winch", SIGWINCH}});
  // clang-format on
  if (const auto number = parse_integer<int>(text)) return *number;
  for (const auto& [name, number] : kSignals) {
    if (lower(text) == name || lower(text) == formatted("sig{}", name)) return number;
  }
  return fail("{}: Illegal signal value", printable(text));
}

Result<protocol::Submit> job_of(const Arguments& arguments, protocol::Payload payload,
                                const Environment& environment, std::string directory, protocol::Time now) {
  const auto text = [&](std::string_view option) { return arguments.last(option).value_or(""); };
  std::string_view rerun;
  for (const auto& [name, value] : arguments.options) rerun = name == "r" || name == "rn" ? name : rerun;
  const int user_priority = NW_TRY(read_positive(arguments, "sp"));
  protocol::JobSpec spec{.command = shown_command(payload),
                         .queue = arguments.last("q").value_or(environment.get("LSB_DEFAULTQUEUE")),
                         .dependency = text("w"),
                         .memory_limit = text("M"),
                         .is_exclusive = arguments.has("x"),
                         .is_held = arguments.has("H"),
                         .is_rerunnable = rerun == "r",
                         .submit_directory = std::move(directory),
                         .wants_report = !arguments.has("N"),
                         .project = arguments.last("P").value_or(environment.get("LSB_DEFAULTPROJECT")),
                         .job_group = text("g"),
                         .forbids_rerun = rerun == "rn",
                         .is_script = payload.is_script,
                         .parent = {parse_integer<std::int64_t>(environment.get("LSB_JOBID")).value_or(0),
                                    parse_integer<int>(environment.get("LSB_JOBINDEX")).value_or(0)},
                         .user_priority = user_priority,
                         .ends_if_orphaned = arguments.has("ti"),
                         .login_shell = text("L"),
                         .user_group = text("G"),
                         .description = text("Jd"),
                         .core_limit = text("C")};
  if (spec.ends_if_orphaned && spec.dependency.empty()) return fail("-ti needs a dependency, from -w");
  if (arguments.has("L") && !spec.login_shell.starts_with('/'))
    return fail("-L needs the absolute path of a shell");
  if (trim(spec.command).empty()) return fail("No command is specified");
  NW_TRY(read_name(text("J"), spec));
  NW_TRY(read_placement(arguments, spec));
  NW_TRY(read_times(arguments, spec));
  if (arguments.has("b")) spec.begin = NW_TRY(read_begin(text("b"), now));
  NW_TRY(read_paths(arguments, environment, spec));
  payload.environment = NW_TRY(environment_of(arguments, environment, spec.login_shell));
  return protocol::Submit{std::move(spec), std::move(payload)};
}

}  // namespace nodeward::lsf_commands
