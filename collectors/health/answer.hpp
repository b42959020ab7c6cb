// The findings of one step, as the line that its process sends.
#pragma once

#include <vector>

#include "agent/base/text.hpp"
#include "collectors/health/finding.hpp"

namespace nodeward::health {

// Printable text has no tab.
inline std::string encode_answer(const std::vector<Finding>& findings) {
  std::string line;
  for (const Finding& finding : findings) {
    line += std::to_string(static_cast<int>(finding.kind)) + (finding.is_warning ? "w\t" : "\t");
    for (const std::string& field : {finding.subject.item, finding.expected, finding.found, finding.progress})
      line += printable(field) + '\t';
  }
  return line;
}

inline std::vector<Finding> decode_answer(std::string_view line, std::string_view check, TimePoint seen) {
  const auto next = [&] { return std::string{take_until(line, '\t')}; };
  std::vector<Finding> findings;
  while (!line.empty()) {
    const std::string mark = next();
    const auto kind = static_cast<Finding::Kind>(parse_integer<int>(mark.substr(0, 1)).value_or(0));
    findings.push_back(
        {{std::string{check}, next()}, next(), next(), kind, next(), seen, seen, mark.ends_with('w')});
  }
  return findings;
}

}  // namespace nodeward::health
