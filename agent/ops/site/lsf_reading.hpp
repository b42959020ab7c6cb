// Where LSF reads a file otherwise than nodeward's forgiving reader does. Pure.
//
// LSF reads bytes. It ends a line only at LF, knows only ASCII's blanks, and skips nothing that is invisible.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "agent/lsf/syntax/document.hpp"

namespace nodeward::site {

// Fails where LSF can read nothing of the file.
Result<> check_encoding(std::string_view bytes, const std::string& path);

// The first line of each kind that LSF would misread. Comments do not matter.
std::vector<Error> find_misread_lines(std::string_view bytes, const std::string& path);

// Fails for a table of hosts or resources whose first line is not a header. LSF then drops the whole table.
Result<> check_table_headers(const syntax::Document& document);

}  // namespace nodeward::site
