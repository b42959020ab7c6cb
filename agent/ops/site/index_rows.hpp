// An index's two rows, in lsf.shared's Resource table and the cluster file's ResourceMap. Pure.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/lsf/syntax/document.hpp"
#include "elim/indices.hpp"

namespace nodeward::site {

// The code of an error that concerns the whole table, and not only the index's own row.
inline constexpr int kWrongHeader = EBADMSG;

// False where there is no such row. An error names a row that is there but cannot work, and what it should
// say.
Result<bool> is_declared(const syntax::Document& shared, const elim::Index& index);
Result<bool> is_mapped(const syntax::Document& cluster, const elim::Index& index);

// A column and what our row has in it. Any other column of the site's gets "()".
struct RowCell {
  std::string_view column;
  std::string value;
  bool is_required = true;
};

std::vector<RowCell> declaration_of(const elim::Index& index, int interval_seconds);
std::vector<RowCell> mapping_of(const elim::Index& index);

// The last section of that name that can take such cells, or none.
const syntax::Section* section_for(const syntax::Document& document, std::string_view name,
                                   std::span<const RowCell> cells);

// Fails for a header line that LSF would refuse, such as one that has a column twice.
Result<> check_header(const syntax::Section& section, const syntax::Table& table);

// The position of that column, in any letter case.
std::optional<std::size_t> find_column(const syntax::Table& table, std::string_view name);

// A cell of a table's physical line, with the blanks after it. Empty if the line ends before it.
std::string_view find_cell(std::string_view line, std::size_t column);

// The header of a new table.
std::string header_for(std::span<const RowCell> cells);

// `header` is the physical line, blanks and all, and the values stand under its words.
std::string fit_row(std::span<const RowCell> cells, std::span<const std::string> columns,
                    std::string_view header, std::string_view indent);

}  // namespace nodeward::site
