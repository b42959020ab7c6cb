// Cuts a requirement string into its sections, without looking inside them.
#pragma once

#include <string_view>
#include <vector>

#include "agent/lsf/resreq/scanner.hpp"

namespace nodeward::resreq {

inline constexpr std::size_t kLongestStringBytes = std::size_t{64} * 1024;

enum class SectionKind { select, order, rusage, span, same, cu, affinity };

struct Section {
  SectionKind kind;
  std::size_t start;  // of its name
  Scanner body;
  bool bare = false;  // a leading expression with no select[] round it
};

// The sections point into `text`. Compound and alternative strings are refused here.
Result<std::vector<Section>> split_sections(std::string_view text);

std::string_view to_string(SectionKind kind);

}  // namespace nodeward::resreq
