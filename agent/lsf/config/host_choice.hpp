// The hosts that a job may use, and which of them it prefers: `bsub -m`, `nodeward place -m` and a queue's
// HOSTS. Pure.
#pragma once

#include "agent/lsf/syntax/host_set.hpp"

namespace nodeward::config {

// Each word is tried on every host, and the dispatcher does that while all its users wait.
inline constexpr std::size_t kMaxChoiceWords = 512;

struct HostChoice {
  bool is_chosen = false;
  int preference = 0;  // higher is better
  bool is_first = false;
};

// One answer for each of `known`. The list may hold hosts, ranges, wildcards, the `named` groups and compute
// units, `others` and `none`. A word may be written ~word, word+2 or word!.
// With `strict`, a word that means no host and no group is an error that starts with that word.
Result<std::vector<HostChoice>> choose_hosts(std::string_view list, const syntax::NamedHostSets& named,
                                             std::span<const std::string> known, bool strict,
                                             std::size_t max_words = kMaxChoiceWords);

}  // namespace nodeward::config
