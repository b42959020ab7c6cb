// The one table printer of LSF's commands: columns of fixed width, a blank apart. Cells are made printable.
#pragma once

#include "agent/batch/lsf_commands/command.hpp"

namespace nodeward::lsf_commands {

struct Column {
  enum class Cut { never, end, front };  // a cell that is not cut pushes the rest aside

  std::string title;
  int width = 0;  // as for printf, but the other way round: negative aligns right
  Cut cut = Cut::never;
};

class FixedWidthTable {
 public:
  explicit FixedWidthTable(std::vector<Column> columns, std::string gap = " ")
      : columns_(std::move(columns)), gap_(std::move(gap)) {}

  [[nodiscard]] std::string header() const;
  [[nodiscard]] std::string row(const std::vector<std::string>& cells) const;

 private:
  std::vector<Column> columns_;
  std::string gap_;
};

// -o, -json and -noheader.
class CustomOutput {
 public:
  using Record = std::vector<std::pair<std::string, std::string>>;  // by field name, in lower case

  // `blank` names every field that there is.
  static Result<std::optional<CustomOutput>> from(const Arguments& arguments, const Record& blank);
  [[nodiscard]] bool has(std::string_view field) const;
  // One record's part of the output, for join_rows().
  [[nodiscard]] std::string row(const Record& record) const;
  [[nodiscard]] std::string join_rows(std::string_view command, std::string_view count_key,
                                      const std::vector<std::string>& rows) const;
  // `count_key` heads the number of records in JSON, where a record that has an "error" is given whole.
  [[nodiscard]] std::string text(std::string_view command, std::string_view count_key,
                                 const std::vector<Record>& records) const;

 private:
  [[nodiscard]] std::string json_row(const Record& record) const;

  std::vector<Column> columns_;
  std::string delimiter_ = " ";
  bool is_json_ = false;
  bool has_header_ = true;
};

inline constexpr Flag kFieldsFlag{"o", "FIELDS", "\"field[:[-]width]... [delimiter='c']\""};
inline constexpr Flag kJsonFlag{"json", "", "print the fields of -o as JSON"};
inline constexpr Flag kNoHeaderFlag{"noheader", "", "leave the header out"};

std::string local_time(std::time_t time, const char* pattern);  // as by strftime
std::string short_time(protocol::Time time);                    // "Dec 25 05:26"
// "Fri Dec 25 05:26:32: TEXT\n". With `wraps`, broken at column 79 as LSF does.
std::string dated_line(protocol::Time time, std::string_view text, bool wraps);

}  // namespace nodeward::lsf_commands
