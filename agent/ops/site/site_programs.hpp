// What set-up and the doctor both ask about the programs that a site's LSF starts.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "agent/ops/site/installation.hpp"

namespace nodeward::site {

// By its name, an ELIM's backup: elim.disk.bak, elim.old, elim.lic~, elim.lic.20260131.
bool is_leftover(std::string_view name);

// Why our ELIM, started as root, would not run this program of the site's.
Result<> check_sibling(const std::string& path, const Installation& site);

// The last of `lines` that gives `key` a value.
const syntax::Line* find_assignment(std::span<const syntax::Line> lines, std::string_view key);

// An open LIM hands ELIMARGS to whatever is called `elim`. Empty if there are none.
std::optional<syntax::Line> find_elim_arguments(const Installation& site);
// False for those that the site has meant for our ELIM.
bool are_foreign_arguments(const syntax::Line& elim_arguments);

}  // namespace nodeward::site
