#include "agent/ops/site/site_programs.hpp"

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/base/trust.hpp"

namespace nodeward::site {

// When in doubt it says no, because a leftover gets moved. elim.matlab-2023b and elim.power_save are real
// ELIMs.
bool is_leftover(std::string_view name) {
  constexpr std::ptrdiff_t kDigitsInADate = 6;
  if (!name.starts_with("elim.")) return false;
  if (name.ends_with('~') || name.ends_with(".save") || name.find(".dpkg-") != std::string_view::npos)
    return true;
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789._-") + 1);
  const std::string_view number = name.substr(stem.size());
  if (std::ranges::count_if(number, is_digit) >= kDigitsInADate && !is_digit(number.front())) return true;
  const std::size_t separator = stem.find_last_of("._- ");
  const std::string suffix = lower(stem.substr(separator + 1));
  // elim.tmp and elim.backup may be real ones, so those words count only after a name.
  return contains(words("bak bk old orig rpmsave rpmnew rpmorig"), suffix) ||
         (separator != name.find('.') && contains(words("backup copy"), suffix));
}

Result<> check_sibling(const std::string& path, const Installation& site) {
  return check_only_administrators_can_change(path, site.administrators)
      .within(formatted("as root, nodeward's ELIM will not run {}", printable(path)));
}

const syntax::Line* find_assignment(std::span<const syntax::Line> lines, std::string_view key) {
  const syntax::Line* last = nullptr;
  for (const syntax::Line& line : lines) {
    if (syntax::find_value({line}, key)) last = &line;
  }
  return last;
}

std::optional<syntax::Line> find_elim_arguments(const Installation& site) {
  if (!site.cluster || *site.scheduler == SchedulerKind::ibm_lsf) return std::nullopt;
  const std::vector<syntax::Line> parameters = site.cluster->document.lines_of("Parameters");
  if (trim(syntax::find_value(parameters, "ELIMARGS").value_or("")).empty()) return std::nullopt;
  return *find_assignment(parameters, "ELIMARGS");
}

bool are_foreign_arguments(const syntax::Line& elim_arguments) {
  const std::string value = syntax::find_value({elim_arguments}, "ELIMARGS").value_or("");
  return !value.starts_with("--interval") && !value.starts_with("--config");
}

}  // namespace nodeward::site
