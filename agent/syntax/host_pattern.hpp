// LSF's host lists: names, `all`, wildcards, ranges such as node[01-16,20], and ~exclusions.
#pragma once

#include <string_view>

#include "agent/base/result.hpp"

namespace nodeward::syntax {

// Whether the blank-separated `list` takes in `host`, by its full or its short name, in any letter case.
// A malformed list is an error whichever host asks.
Result<bool> host_list_includes(std::string_view list, std::string_view host);

// Whether two names mean one host, when either may lack the domain.
bool same_host(std::string_view a, std::string_view b);

}  // namespace nodeward::syntax
