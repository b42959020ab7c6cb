#include "agent/base/json.hpp"
#include "agent/base/text.hpp"
#include "agent/batch/lsf_commands/layout.hpp"

namespace nodeward::lsf_commands {
namespace {

std::string upper(std::string text) {
  for (char& c : text) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return text;
}

std::optional<std::string> value_in(const CustomOutput::Record& record, std::string_view field) {
  const auto found =
      std::ranges::find_if(record, [&](const auto& each) { return equal_ignoring_case(each.first, field); });
  return found == record.end() ? std::nullopt : std::optional{found->second};
}

Result<Column> read_column(std::string_view word, const CustomOutput::Record& blank) {
  constexpr int kUsualWidth = 10;
  const bool has_width = contains(word, ':');
  const std::string name = lower(take_until(word, ':'));
  if (!value_in(blank, name)) {
    std::vector<std::string_view> known;
    for (const auto& [field, value] : blank) known.push_back(field);
    return fail("<{}> in the format string is not a valid field name{}", printable(name),
                suggest(name, known));
  }
  const bool is_right = word.starts_with('-');
  const std::string_view digits = word.substr(is_right ? 1 : 0);
  const int width = digits.empty() ? kUsualWidth : parse_integer<int>(digits).value_or(0);
  if (width < 1 || width > 4096) return fail("The width of <{}> must be a number from 1 to 4096", name);
  return Column{upper(name),
                !has_width ? 0
                : is_right ? -width
                           : width,
                name == "job_name" ? Column::Cut::front : Column::Cut::end};
}

}  // namespace

Result<std::optional<CustomOutput>> CustomOutput::from(const Arguments& arguments, const Record& blank) {
  CustomOutput output;
  output.is_json_ = arguments.has("json");
  output.has_header_ = !arguments.has("noheader");
  if (output.is_json_ && (!arguments.has("o") || !output.has_header_))
    return fail("-json needs -o, and excludes -noheader");
  if (!arguments.has("o")) return std::optional<CustomOutput>{};
  std::string fields = arguments.last("o").value_or("");
  constexpr std::string_view kDelimiter = "delimiter=";
  if (const std::size_t at = lower(fields).find(kDelimiter); at != std::string::npos) {
    const std::size_t open = at + kDelimiter.size();
    const bool is_quoted = open < fields.size() && contains(std::string_view{"'\""}, fields[open]);
    const std::size_t close = is_quoted ? fields.find(fields[open], open + 1) : std::string::npos;
    if (close == std::string::npos) return fail("The delimiter must be in quotes, as in delimiter=','");
    output.delimiter_ = fields.substr(open + 1, close - open - 1);
    fields.erase(at, close + 1 - at);
  }
  for (const std::string_view word : words(fields))
    output.columns_.push_back(NW_TRY(read_column(word, blank)));
  if (output.columns_.empty()) return fail("-o names no field");
  return std::optional{std::move(output)};
}

bool CustomOutput::has(std::string_view field) const {
  return std::ranges::any_of(columns_,
                             [&](const Column& column) { return equal_ignoring_case(column.title, field); });
}

std::string CustomOutput::text(std::string_view command, std::string_view count_key,
                               const std::vector<Record>& records) const {
  std::vector<std::string> rows;
  for (const Record& record : records) rows.push_back(row(record));
  return join_rows(command, count_key, rows);
}

std::string CustomOutput::row(const Record& record) const {
  if (is_json_) return json_row(record);
  if (value_in(record, "error")) return "";
  std::vector<std::string> cells;
  for (const Column& column : columns_) {
    const std::string value = value_in(record, column.title).value_or("");
    cells.push_back(value.empty() ? "-" : value);
  }
  return FixedWidthTable{columns_, delimiter_}.row(cells);
}

// As in LSF, the keys come in the order of -o, and a line each. The library would sort them.
std::string CustomOutput::json_row(const Record& record) const {
  std::vector<std::string> lines;
  std::vector<std::string> keys;
  const auto add = [&](const std::string& key, std::string_view value) {
    if (!contains(keys, key))
      lines.push_back(formatted("      {}: {}", json_text(keys.emplace_back(key)), json_text(value)));
  };
  if (value_in(record, "error")) {
    for (const auto& [field, value] : record) add(upper(field), value);
  } else {
    for (const Column& column : columns_) add(column.title, value_in(record, column.title).value_or(""));
  }
  return formatted("    {{\n{}\n    }}", join(lines, ",\n"));
}

std::string CustomOutput::join_rows(std::string_view command, std::string_view count_key,
                                    const std::vector<std::string>& rows) const {
  if (is_json_) {
    return formatted("{{\n  \"COMMAND\": \"{}\",\n  \"{}\": {},\n  \"RECORDS\": [{}]\n}}\n", command,
                     count_key, rows.size(), rows.empty() ? "" : formatted("\n{}\n  ", join(rows, ",\n")));
  }
  const std::string text = join(rows, "");
  return has_header_ && !text.empty() ? FixedWidthTable{columns_, delimiter_}.header() + text : text;
}

}  // namespace nodeward::lsf_commands
