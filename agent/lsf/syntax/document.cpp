#include "agent/lsf/syntax/document.hpp"

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/lsf/syntax/encoding.hpp"

namespace nodeward::syntax {
namespace {

constexpr std::size_t kLargestFileBytes = 4 * kMiB;
constexpr int kMaxIncludes = 32;

std::string_view without_comment(std::string_view line) {
  bool in_quotes = false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '"') in_quotes = !in_quotes;
    if (line[i] == '#' && !in_quotes) return line.substr(0, i);
  }
  return line;
}

// The quotes tell the directive from a comment that happens to begin with "include".
std::optional<std::string_view> included_path(std::string_view line) {
  if (!equal_ignoring_case(take_word(line), "#include")) return std::nullopt;
  line = trim(without_comment(line));
  if (line.size() < 3 || line.front() != '"' || line.find('"', 1) != line.size() - 1) return std::nullopt;
  return line.substr(1, line.size() - 2);
}

// A directive with the wrong quotes or none must not pass for a comment: a whole file would be lost.
bool is_miswritten_include(std::string_view line) {
  const std::string_view keyword = take_word(line);
  if (!equal_ignoring_case(keyword, "#include")) return false;
  line = trim(without_comment(line));
  if (words(line).size() != 1) return false;
  return keyword == "#INCLUDE" || !check_free_text(line);
}

bool is_condition(std::string_view line) {
  return take_word(line) == "#if" && trim(line).starts_with("time");
}

// In GBK, the last byte of a character may be that of a backslash. So after a byte that is not UTF-8, a
// backslash continues the line only if the next line could not stand alone.
bool is_continued(std::string_view line, std::string_view rest) {
  if (!line.ends_with('\\')) return false;
  if (line.size() < 2 || static_cast<unsigned char>(line[line.size() - 2]) < 0x80 || !find_stray_byte(line))
    return true;
  std::string_view next = trim(without_comment(take_until(rest, '\n')));
  const std::string_view key = trim(next.substr(0, next.find('=')));
  const bool is_assignment = contains(next, '=') && std::ranges::all_of(key, is_name_char);
  return !next.empty() && !is_assignment && !contains(words("begin end"), lower(take_word(next)));
}

class Reader {
 public:
  explicit Reader(const FileReader& read_included) : read_included_(read_included) {}

  Result<> read(std::string_view bytes, const std::string& path) {
    const std::string text = NW_TRY(normalise_text(bytes).within(printable(path)));
    std::string_view rest = text;
    for (int number = 1; !rest.empty(); ++number) {
      const int first_number = number;
      const std::string_view physical = take_until(rest, '\n');
      const auto included = included_path(physical);
      if (!included && is_miswritten_include(physical)) {
        const Line line{std::string{physical}, formatted("{}:{}", printable(path), number)};
        document_.mistakes.push_back(line.mistake("#INCLUDE takes a file's name in double quotes"));
      }
      if (is_condition(physical))
        document_.conditions.push_back({"#if", formatted("{}:{}", printable(path), number)});
      std::string logical{trim(without_comment(physical))};
      std::optional<std::string> stray_byte = find_stray_byte(without_comment(physical));
      for (; is_continued(logical, rest); ++number) {
        logical.back() = ' ';
        const std::string_view continuation = take_until(rest, '\n');
        if (const auto found = find_stray_byte(without_comment(continuation)); found && !stray_byte)
          stray_byte = formatted("in line {}, {}", number + 1, *found);
        const std::string_view next = trim(continuation);
        const bool in_quotes = std::ranges::count(logical, '"') % 2 == 1;
        // Leading with the open quote keeps a # inside it from starting a comment.
        logical += in_quotes ? trim(without_comment('"' + std::string{next})).substr(1)
                             : trim(without_comment(next));
        if (logical.size() > kLongestLineBytes)
          return fail("{}:{}: line longer than 64 KiB", printable(path), first_number);
      }
      if (!included && trim(logical).empty()) continue;
      Line line{std::string{trim(logical)},
                formatted("{}:{}", printable(path), first_number),
                path,
                first_number,
                number,
                stray_byte.value_or("")};
      if (included) {
        include(*included, path, line);
      } else {
        add(std::move(line));
      }
    }
    return Ok{};
  }

  Document finish() && {
    close_unended_section();
    return std::move(document_);
  }

 private:
  static constexpr std::size_t kLongestLineBytes = std::size_t{64} * 1024;

  void include(std::string_view name, const std::string& from, const Line& line) {
    const std::string path =
        name.starts_with('/') ? std::string{name} : formatted("{}/{}", directory_name(from), name);
    const auto outcome = [&]() -> Result<> {
      if (++includes_ > kMaxIncludes)
        return fail("more than {} files; does one include itself?", kMaxIncludes);
      document_.included.push_back(path);
      return read(NW_TRY(read_included_(path)), path);
    }();
    if (!outcome)
      document_.mistakes.push_back(
          {line.mistake("#INCLUDE: {}", outcome.error().message).message, kIncomplete});
  }

  void add(Line line) {
    std::string_view rest = line.text;
    const std::string_view keyword = take_word(rest);
    const std::string name{trim(rest)};
    if (equal_ignoring_case(keyword, "begin")) {
      close_unended_section();
      if (!check_typing(name))
        document_.mistakes.push_back(line.mistake("{} is no section's name", quote(name)));
      document_.sections.push_back({name, std::move(line), {}});
      in_section_ = true;
    } else if (equal_ignoring_case(keyword, "end")) {
      if (!in_section_) {
        document_.mistakes.push_back({line.mistake("End with no Begin").message, kWrongEnd});
      } else if (const std::string& open = document_.sections.back().name; !equal_ignoring_case(name, open)) {
        document_.mistakes.push_back({line.mistake("expected {}", quote("End " + open)).message, kWrongEnd});
      }
      if (std::exchange(in_section_, false)) document_.sections.back().end = std::move(line);
    } else {
      (in_section_ ? document_.sections.back().lines : document_.loose_lines).push_back(std::move(line));
    }
  }

  void close_unended_section() {
    if (!std::exchange(in_section_, false)) return;
    const Section& section = document_.sections.back();
    document_.mistakes.push_back(
        {section.begin.mistake("section {} has no End", quote(section.name)).message, kIncomplete});
  }

  const FileReader& read_included_;
  Document document_;
  bool in_section_ = false;
  int includes_ = 0;
};

Result<std::vector<std::string>> parse_values(const Line& line) {
  std::vector<std::string> values;
  for (std::string_view rest = line.text; !rest.empty(); rest = trim(rest)) {
    if (rest.front() != '(') {
      const std::string_view word = take_word(rest);
      values.emplace_back(word == "-" ? "" : word);
      continue;
    }
    const std::size_t close = rest.find(')');
    if (close == std::string_view::npos) return line.mistake("`(` has no `)`");
    values.emplace_back(trim(rest.substr(1, close - 1)));
    // As in LSF, the value runs to the end of the word that holds the parenthesis: "(busy (%))".
    rest.remove_prefix(close);
    if (rest.starts_with(")(")) {
      rest.remove_prefix(1);
    } else {
      take_word(rest);
    }
  }
  return values;
}

}  // namespace

std::string Line::with_likely_reason(std::string cause) const {
  return stray_byte.empty() ? with_lookalike(std::move(cause), text)
                            : formatted("{} ({})", cause, stray_byte);
}

std::vector<Line> Document::lines_of(std::string_view section) const {
  std::vector<Line> lines;
  for (const Section& each : sections) {
    if (equal_ignoring_case(each.name, section))
      lines.insert(lines.end(), each.lines.begin(), each.lines.end());
  }
  return lines;
}

Result<std::string> read_document_bytes(const std::string& path) {
  return read_file(path, kLargestFileBytes);
}

Result<Document> read_document(const std::string& path) {
  return parse_document(NW_TRY(read_document_bytes(path)), path);
}

Document read_documents(const std::vector<std::string>& paths, const FileReader& read) {
  Document all;
  for (const std::string& path : paths) {
    const Result<std::string> bytes = read(path);
    Result<Document> one = bytes ? parse_document(*bytes, path, read) : bytes.error();
    if (!one) one = Document{.mistakes = {{one.error().message, kUnreadable}}};
    std::ranges::move(one->loose_lines, std::back_inserter(all.loose_lines));
    std::ranges::move(one->sections, std::back_inserter(all.sections));
    std::ranges::move(one->mistakes, std::back_inserter(all.mistakes));
  }
  return all;
}

Result<Document> parse_document(std::string_view bytes, const std::string& path,
                                const FileReader& read_included) {
  Reader reader{read_included};
  NW_TRY(reader.read(bytes, path));
  return std::move(reader).finish();
}

Result<Assignment> parse_assignment(const Line& line) {
  std::string_view value = line.text;
  const std::string_view key = trim(take_until(value, '='));
  if (key.size() == line.text.size() || key.empty() || !std::ranges::all_of(key, is_name_char)) {
    return line.mistake("expected KEY=value, found {}", quote(line.text));
  }
  value = trim(value);
  if (std::ranges::count(value, '"') % 2 == 1)
    return line.mistake("the value of {} lacks its closing quote", key);
  if (value.starts_with('"') && value.find('"', 1) == value.size() - 1)
    value = value.substr(1, value.size() - 2);
  return Assignment{std::string{key}, std::string{value}};
}

std::optional<std::string> find_value(const std::vector<Line>& lines, std::string_view key) {
  std::optional<std::string> value;
  for (const Line& line : lines) {
    if (!equal_ignoring_case(line.text.substr(0, key.size()), key)) continue;
    auto assignment = parse_assignment(line);
    if (assignment && assignment->key.size() == key.size()) value = std::move(assignment->value);
  }
  return value;
}

std::string Row::operator[](std::string_view column) const {
  for (const auto& [name, value] : cells) {
    if (equal_ignoring_case(name, column)) return value;
  }
  return {};
}

Table parse_table(const Section& section) {
  constexpr std::size_t kMaxColumns = 256;
  Table table;
  if (section.lines.empty()) return table;
  const Line& header = section.lines.front();
  for (const std::string_view column : words(header.text)) {
    const bool repeated = std::ranges::any_of(
        table.columns, [&](const auto& seen) { return equal_ignoring_case(seen, column); });
    if (repeated || table.columns.size() == kMaxColumns) {
      table.mistakes.push_back(repeated ? header.mistake("column {} appears twice", quote(column))
                                        : header.mistake("more than {} columns", kMaxColumns));
      return table;
    }
    table.columns.emplace_back(column);
  }
  for (const Line& line : std::span{section.lines}.subspan(1)) {
    auto values = parse_values(line);
    if (values && values->size() != table.columns.size()) {
      values = line.mistake("{} under a header of {}; put a value that holds blanks in parentheses",
                            counted(values->size(), "value"), counted(table.columns.size(), "column"));
    }
    if (!values) {
      table.mistakes.push_back(values.error());
      continue;
    }
    Row& row = table.rows.emplace_back(Row{line, {}});
    for (std::size_t i = 0; i < values->size(); ++i) row.cells.emplace_back(table.columns[i], (*values)[i]);
  }
  return table;
}

std::vector<Row> rows_of(const Document& document, std::string_view section) {
  std::vector<Row> rows;
  for (const Section& each : document.sections) {
    if (equal_ignoring_case(each.name, section))
      std::ranges::move(parse_table(each).rows, std::back_inserter(rows));
  }
  return rows;
}

}  // namespace nodeward::syntax
