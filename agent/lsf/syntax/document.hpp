// The one reader of LSF's file syntax: comments, continued lines, #INCLUDE, KEY=value, and
// Begin/End sections that hold a table or more assignments.
//
// Reading goes on past a mistake and lists it, so that a caller can be strict with nodeward's own file and
// forgiving with a site's LSF files. Every mistake reads "FILE:LINE: cause".
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/base/result.hpp"

namespace nodeward::syntax {

// A logical line: never empty, with no comment and no surrounding blanks.
struct Line {
  std::string text;
  std::string where;  // FILE:LINE
  // For an editor: its file, and the physical lines that it takes up there, from 1.
  std::string path;
  int first_number = 0;
  int last_number = 0;
  std::string stray_byte;  // from find_stray_byte(); empty if there is none

  template <typename... Args>
  [[nodiscard]] Error mistake(Pattern<Args...> pattern, const Args&... args) const {
    return Error{with_likely_reason(formatted(pattern, args...))}.within(where);
  }

  // `cause`, followed by any look-alike character or stray byte of this line.
  [[nodiscard]] std::string with_likely_reason(std::string cause) const;
};

struct Section {
  std::string name;
  Line begin;
  std::vector<Line> lines;
  std::optional<Line> end;
};

// The code of the mistake for an End with no Begin, or with the wrong name. LSF tolerates those.
inline constexpr int kWrongEnd = EBADMSG;

// The code of the mistake for a whole file that could not be read.
inline constexpr int kUnreadable = ENODATA;
// The code of the mistakes after which lines may be missing: a section with no End, or a lost #INCLUDE.
inline constexpr int kIncomplete = EPIPE;

struct Document {
  std::vector<Line> loose_lines;  // those outside any section
  std::vector<Section> sections;
  std::vector<Error> mistakes;
  std::vector<Line> conditions;       // "#if time(...)", which is read as a comment
  std::vector<std::string> included;  // paths

  // The lines of every section of that name, in any letter case.
  [[nodiscard]] std::vector<Line> lines_of(std::string_view section) const;
};

// Fails only if the file cannot be read as text.
Result<Document> read_document(const std::string& path);
// Gives a file's bytes, or a copy of them that was taken earlier.
using FileReader = std::function<Result<std::string>(const std::string& path)>;
Result<std::string> read_document_bytes(const std::string& path);
// The files' lines, one after another. A file that cannot be read is a mistake of the whole.
Document read_documents(const std::vector<std::string>& paths, const FileReader& read = read_document_bytes);
// `path` is for messages, and for finding included files.
Result<Document> parse_document(std::string_view bytes, const std::string& path,
                                const FileReader& read_included = read_document_bytes);

struct Assignment {
  std::string key;
  std::string value;  // without its double quotes
};

Result<Assignment> parse_assignment(const Line& line);
// The last value that `lines` give to `key`, in any letter case. Other lines are passed over.
std::optional<std::string> find_value(const std::vector<Line>& lines, std::string_view key);

struct Row {
  Line line;
  std::vector<std::pair<std::string, std::string>> cells;  // column name, value without its parentheses

  // Empty for "()", for "-" and where the table lacks the column.
  [[nodiscard]] std::string operator[](std::string_view column) const;
};

struct Table {
  std::vector<std::string> columns;
  std::vector<Row> rows;
  std::vector<Error> mistakes;  // one for each row left out
};

Table parse_table(const Section& section);
// The well-formed rows of every section of that name.
std::vector<Row> rows_of(const Document& document, std::string_view section);

}  // namespace nodeward::syntax
