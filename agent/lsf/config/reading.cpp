#include "agent/lsf/config/reading.hpp"

#include <limits>

#include "agent/base/text.hpp"
#include "agent/lsf/syntax/encoding.hpp"

namespace nodeward::config {
namespace {

Result<double> parse_limit(std::string_view text, std::size_t index, const Resource& resource) {
  if (resource.is_size) {
    const auto size = resreq::parse_quantity(text);
    if (!size) return fail("{} is not a size, such as 500 or 2GB", quote(text));
    return size->in_mb('M');
  }
  const bool is_percentage = index == kUt && text.ends_with('%');
  const auto number = parse_number(text.substr(0, text.size() - (is_percentage ? 1 : 0)));
  if (!number) return fail("{} is not a number", quote(text));
  return is_percentage || (index == kUt && *number > 1) ? *number / 100 : *number;
}

Result<syntax::Assignment> parse_setting(const syntax::Line& line) {
  auto assignment = syntax::parse_assignment(line);
  std::string_view value = line.text;
  const std::string_view key = trim(take_until(value, '='));
  // Prose may hold a lone quote.
  if (!assignment && is_one_of(key, "DESCRIPTION") && !value.empty())
    return syntax::Assignment{std::string{key}, std::string{value}};
  return assignment;
}

Result<> check_cells(const syntax::Row& row, std::string_view columns) {
  for (const std::string_view column : words(columns)) {
    if (column != "DESCRIPTION") NW_TRY(syntax::check_typing(row[column]).within(column));
  }
  return Ok{};
}

}  // namespace

bool Setting::is(std::string_view name) const { return equal_ignoring_case(key, name); }

void Reading::check(const syntax::Line& line, const Result<>& outcome) {
  if (outcome) return;
  std::string_view message = outcome.error().message;
  mistake(line.mistake("{}", take_until(message, '\n')));  // a requirement's error goes on with a caret
}

void Reading::warn(std::string_view where, const std::string& message) {
  if (said_.insert(lower(message)).second) warn_(formatted("{}: {}", where, message));
}

void Reading::ignore(std::string_view where, std::string_view what) {
  warn(where, formatted("{} is not supported and is ignored", printable(what)));
}

void Reading::ignore_if_minor(std::string_view where, std::string_view name) {
  constexpr std::string_view kSignsOfWeight =
      "limit enforce affinity bind_ gpu cgroup tracking requeue starter _exec cwd outdir tmpdir preempt "
      "fairshare "
      "partition default_ job_dep umask kill signal sigstop job_term job_slots jl/ .resources .applications "
      ".serviceclasses";
  const std::string lowered = lower(name);
  const auto is_in_it = [&](std::string_view sign) { return lowered.find(sign) != std::string::npos; };
  if (std::ranges::any_of(words(kSignsOfWeight), is_in_it)) return ignore(where, name);
  if (said_.insert(lowered).second) minor_.push_back(printable(name));
}

void Reading::open(const syntax::Document& document, std::string_view sections) {
  for (const Error& error : document.mistakes) mistake(error);
  for (const syntax::Line& line : document.conditions)
    warn(line.where, "#if is not supported; every branch is read, and the last value wins");
  for (const syntax::Section& section : document.sections) {
    if (!is_one_of(section.name, sections)) ignore_if_minor(section.begin.where, "section " + section.name);
  }
  if (sections.empty()) return;
  for (const syntax::Line& line : document.loose_lines) {
    warn(line.where, syntax::with_lookalike(
                         formatted("{} is outside any section and is ignored", quote(line.text)), line.text));
  }
}

std::vector<syntax::Row> Reading::rows(const syntax::Document& document, std::string_view section,
                                       std::string_view columns, bool has_thresholds) {
  const std::string_view key = words(columns).front();
  std::vector<syntax::Row> all;
  for (const syntax::Section& each : document.sections) {
    if (!equal_ignoring_case(each.name, section) || each.lines.empty()) continue;
    syntax::Table table = syntax::parse_table(each);
    const syntax::Line& header = each.lines.front();
    if (!is_one_of(key, header.text)) {
      mistake(header.mistake("the first line of section {} must name its columns, with {} among them",
                             section, key));
      continue;
    }
    if (const Result<> typed = syntax::check_typing(header.text); !typed) {
      check(header, typed);
      continue;
    }
    for (const Error& error : table.mistakes) mistake(error);
    for (const std::string& column : table.columns) {
      if (!is_one_of(column, columns) && !(has_thresholds && find_load_index(column)))
        has_thresholds ? ignore(header.where, column) : ignore_if_minor(header.where, column);
    }
    for (syntax::Row& row : table.rows) {
      if (row[key].empty()) {
        mistake(row.line.mistake("{} is empty", key));
      } else if (const Result<> typed = check_cells(row, columns); !typed) {
        check(row.line, typed);
      } else {
        all.push_back(std::move(row));
      }
    }
  }
  return all;
}

std::vector<Setting> Reading::settings(const std::vector<syntax::Line>& lines) {
  std::vector<Setting> all;
  std::map<std::string, std::size_t> positions;
  for (const syntax::Line& line : lines) {
    const Result<syntax::Assignment> assignment = parse_setting(line);
    if (!assignment) {
      mistake(assignment.error());
      continue;
    }
    const std::size_t position = positions.emplace(lower(assignment->key), all.size()).first->second;
    if (position == all.size()) all.emplace_back();
    all[position] = {line, assignment->key, std::string{trim(assignment->value)}};
  }
  return all;
}

std::optional<std::size_t> Reading::find_load_index(std::string_view name) const {
  auto position = find_resource(cluster.resources, name);
  if (!position) position = find_resource(cluster.resources, lower(name));
  if (!position) return std::nullopt;
  const Resource& resource = cluster.resources[*position];
  const bool is_index =
      resource.is_dynamic && resource.type == Resource::Type::numeric && !resource.is_shared;
  return is_index ? position : std::nullopt;
}

Result<> Reading::add_threshold(const syntax::Line& line, std::size_t index, std::string_view text,
                                std::vector<Threshold>& thresholds) {
  const auto is_given = [](std::string_view half) { return !half.empty() && half != "-" && half != "()"; };
  const std::string_view sched = trim(take_until(text, '/'));
  const Resource& resource = cluster.resources[index];
  if (is_given(sched)) thresholds.push_back({index, NW_TRY(parse_limit(sched, index, resource))});
  if (is_given(trim(text))) {
    NW_TRY(parse_limit(trim(text), index, resource));
    ignore(line.where, "the stop half of a load threshold");
  }
  return Ok{};
}

Result<Cluster> Reading::finish() && {
  constexpr std::size_t kMaxFaultsShown = 100;
  constexpr std::size_t kMaxMinorShown = 200;
  if (!minor_.empty()) {
    warn_(formatted("also ignored, but not known to change how jobs run: {}{}",
                    join(std::span{minor_}.first(std::min(minor_.size(), kMaxMinorShown)), ", "),
                    minor_.size() > kMaxMinorShown ? ", and more" : ""));
  }
  if (mistakes_.empty()) return std::move(cluster);
  if (const std::size_t all = mistakes_.size(); all > kMaxFaultsShown) {
    mistakes_.resize(kMaxFaultsShown);
    mistakes_.push_back(formatted("and {} more", all - kMaxFaultsShown));
  }
  return Error{join(mistakes_, "\n")};
}

bool is_one_of(std::string_view word, std::string_view list) {
  return std::ranges::any_of(words(list),
                             [&](std::string_view each) { return equal_ignoring_case(each, word); });
}

bool has_section(const syntax::Document& document, std::string_view name) {
  return std::ranges::any_of(
      document.sections, [&](const syntax::Section& each) { return equal_ignoring_case(each.name, name); });
}

Result<> check_plain_name(std::string_view name) {
  constexpr std::size_t kLongestName = 255;
  const auto is_allowed = [](char c) { return is_name_char(c) || c == '-' || c == '.'; };
  if (!name.empty() && name.size() <= kLongestName && std::ranges::all_of(name, is_allowed)) return Ok{};
  return fail("{} is not a name: use up to {} letters, digits, `-`, `_` and `.`", quote(name), kLongestName);
}

}  // namespace nodeward::config
