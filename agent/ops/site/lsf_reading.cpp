#include "agent/ops/site/lsf_reading.hpp"

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/lsf/syntax/encoding.hpp"

namespace nodeward::site {
namespace {

// Empty where LSF reads the line as we do. `line` has no LF.
std::string_view why_misread(std::string_view line, bool is_lsf_conf, bool is_prose) {
  const std::string_view content = line.substr(0, line.find_last_not_of('\r') + 1);
  if (contains(content, '\r'))
    return "its lines end in CR alone, so LSF reads them as one line; save it with LF line ends";
  std::string_view code = content.substr(0, content.find('#'));
  if (code.size() == content.size() && content.size() < line.size() && code.ends_with('\\'))
    return "a CR follows this backslash, so LSF does not continue the line; save it with LF line ends";
  const std::string plain = syntax::normalise_text(code).value_or("");
  if (trim(plain).empty()) return "";
  if (code.starts_with("\ufeff"))
    return "LSF takes the byte order mark for a part of this line's first word; save it without one";
  // In a description, or in a quoted value, any character may stand.
  code = code.substr(0, is_prose ? 0 : code.find_first_of("(\""));
  if (syntax::normalise_text(code).value_or("") != code)
    return "it has a no-break, wide or invisible space, which LSF takes for a letter; type plain spaces";
  const std::size_t sign = plain.find('=');
  if (is_lsf_conf && sign != std::string::npos && sign > 0 &&
      (is_blank(plain[sign - 1]) || (is_blank(plain[sign + 1]) && !trim(plain.substr(sign + 1)).empty())))
    return "lsf.conf allows no blank before or after `=`; remove it";
  return "";
}

}  // namespace

Result<> check_encoding(std::string_view bytes, const std::string& path) {
  if (!contains(bytes, '\0')) return Ok{};
  return fail("{}: it is saved as UTF-16, which LSF cannot read; save it as UTF-8", printable(path));
}

std::vector<Error> find_misread_lines(std::string_view bytes, const std::string& path) {
  std::vector<Error> mistakes;
  std::vector<std::string_view> said;
  bool is_prose = false;
  for (int number = 1; !bytes.empty(); ++number) {
    const std::string_view line = take_until(bytes, '\n');
    is_prose |= lower(trim(line)).starts_with("description");
    const std::string_view why = why_misread(line, base_name(path) == "lsf.conf", is_prose);
    is_prose &= trim(line).ends_with('\\');
    if (why.empty() || contains(said, why)) continue;
    said.push_back(why);
    mistakes.push_back(fail("{}:{}: {}", printable(path), number, why));
  }
  return mistakes;
}

Result<> check_table_headers(const syntax::Document& document) {
  for (const syntax::Section& section : document.sections) {
    const std::string name = lower(section.name);
    if (!contains(words("resource resourcemap host"), name) || section.lines.empty()) continue;
    const std::string_view column = name == "host" ? "HOSTNAME" : "RESOURCENAME";
    const std::string header = lower(section.lines.front().text);
    // lsb.hosts spells it with an underscore.
    if (!contains(words(header), lower(column)) && !contains(words(header), "host_name")) {
      return section.lines.front().mistake(
          "LSF takes this for the header of the {} section, and drops the section. Its header line, with "
          "{}, is missing or commented out; put it back",
          section.name, column);
    }
  }
  return Ok{};
}

}  // namespace nodeward::site
