// The paths of -cwd, -i, -o and -e. What is known only when the job starts stays as a pattern for job_path().
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/base/accounts.hpp"
#include "agent/base/text.hpp"
#include "agent/batch/lsf_commands/job_options.hpp"

namespace nodeward::lsf_commands {
namespace {

std::string as_literal(std::string_view text) { return replace_all(text, "%", "%%"); }

// Removes a leading ~, ~user or $HOME from `path`, and returns the directory that it means.
Result<std::string> take_home(std::string_view& path, const Environment& environment) {
  const std::string first{path.substr(0, path.find('/'))};
  const bool is_own = first == "~" || first == "$HOME" || first == "${HOME}";
  if (!is_own && !first.starts_with('~')) return std::string{};
  if (is_own && !environment.get("HOME").empty()) {
    path.remove_prefix(first.size());
    return environment.get("HOME");
  }
  const passwd* const account = is_own ? ::getpwuid(::geteuid()) : ::getpwnam(first.c_str() + 1);
  if (account == nullptr && is_own) return fail("HOME is not set");
  if (account == nullptr) return std::string{};  // as in a shell
  path.remove_prefix(first.size());
  return std::string{account->pw_dir};
}

Result<std::string> expanded(std::string_view path, const Environment& environment,
                             const protocol::JobSpec& spec) {
  std::string text = as_literal(NW_TRY(take_home(path, environment)));
  if (!contains(path, '%')) return text.append(path);
  const auto or_default = [](const std::string& label) {
    return as_literal(label.empty() ? "default" : label);
  };
  const std::vector<std::pair<std::string_view, std::string>> patterns{
      {"%JG", or_default(spec.job_group.substr(spec.job_group.starts_with('/') ? 1 : 0))},
      {"%J", "%J"},
      {"%I", "%I"},
      {"%H", "%H"},
      {"%%", "%%"},
      {"%EJ", "%J"},
      {"%EI", "%I"},
      {"%P", or_default(spec.project)},
      {"%G", or_default(spec.user_group)},
      {"%U", path.find("%U") == std::string_view::npos ? "" : as_literal(user_name(::geteuid()))}};
  while (!path.empty()) {
    const auto found =
        std::ranges::find_if(patterns, [&](const auto& each) { return path.starts_with(each.first); });
    if (found == patterns.end() && path.size() > 1 && path[0] == '%' && is_letter(path[1]))
      return fail("{} is not a pattern; expected %J, %I, %H, %U, %P, %G or %JG, or %% for a percent sign",
                  path.substr(0, 2));
    text += found == patterns.end() ? path.substr(0, 1) : found->second;
    path.remove_prefix(found == patterns.end() ? 1 : found->first.size());
  }
  return text;
}

bool is_directory(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

// The last of -o and -oo counts. A directory gets a file named after the job.
Result<protocol::Stream> read_stream(const Arguments& arguments, std::string_view appending,
                                     const Environment& environment, const protocol::JobSpec& spec) {
  protocol::Stream stream;
  for (const auto& [name, value] : arguments.options) {
    if (name == appending || name == formatted("{}o", appending)) stream = {value, name != appending};
  }
  if (stream.path.empty()) return stream;
  stream.path = NW_TRY(
      expanded(stream.path, environment, spec).within(formatted("Bad argument for option -{}", appending)));
  if (!stream.path.ends_with('/') && is_directory(job_path(stream.path, spec, {}, {}))) stream.path += '/';
  if (stream.path.ends_with('/'))
    stream.path += formatted("%J{}.{}", spec.array.empty() ? "" : ".%I", appending == "o" ? "out" : "err");
  return stream;
}

}  // namespace

Result<> read_paths(const Arguments& arguments, const Environment& environment, protocol::JobSpec& spec) {
  const std::string directory = arguments.last("cwd").value_or("");
  spec.directory = NW_TRY(expanded(directory, environment, spec).within("Bad argument for option -cwd"));
  // A directory with a pattern is made. Any agent does that for %J.
  const auto is_pattern = [](char first, char second) { return first == '%' && is_letter(second); };
  spec.makes_directory = std::ranges::adjacent_find(directory, is_pattern) != directory.end() &&
                         spec.directory.find("%J") == std::string::npos;
  spec.input = NW_TRY(
      expanded(arguments.last("i").value_or(""), environment, spec).within("Bad argument for option -i"));
  spec.output = NW_TRY(read_stream(arguments, "o", environment, spec));
  spec.errors = NW_TRY(read_stream(arguments, "e", environment, spec));
  return Ok{};
}

}  // namespace nodeward::lsf_commands
