// Host names, and ranges of them such as node[01-16,20]. Lists of hosts are in host_set.hpp.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/base/result.hpp"

namespace nodeward::syntax {

// "n[1-2]x*" is "n1x*" and "n2x*": wildcards stay. More than `maximum` names, or a name of more than 255
// characters, is an error. With `only_for_host`, most names that cannot mean that host are left out.
Result<std::vector<std::string>> expand_ranges(std::string_view pattern, std::size_t maximum,
                                               std::optional<std::string_view> only_for_host = {});

// Whether two names mean one host, when either may lack the domain.
bool same_host(std::string_view a, std::string_view b);

// Whether an agent may have this name.
bool is_host_name(std::string_view name);

}  // namespace nodeward::syntax
