#include "agent/batch/protocol/words.hpp"

#include <algorithm>
#include <array>

namespace nodeward::protocol {
namespace {

// In the order of the enumerations.
constexpr auto kJobWords =
    std::to_array<std::string_view>({"PEND", "PSUSP", "RUN", "USUSP", "SSUSP", "UNKWN", "DONE", "EXIT"});
constexpr auto kTypeWords = std::to_array<std::string_view>({"Numeric", "Boolean", "String"});

template <typename Enum>
Enum enumerator_for(std::string_view word, const auto& known, Enum fallback) {
  const auto* const found = std::ranges::find(known, word);
  return found == known.end() ? fallback : static_cast<Enum>(found - known.begin());
}

}  // namespace

std::string_view word_for(JobStatus status) { return kJobWords.at(static_cast<std::size_t>(status)); }
std::string_view word_for(syntax::ResourceType type) { return kTypeWords.at(static_cast<std::size_t>(type)); }

void read_word(std::string_view word, JobStatus& status) {
  status = enumerator_for(word, kJobWords, JobStatus::out_of_reach);
}
void read_word(std::string_view word, syntax::ResourceType& type) {
  type = enumerator_for(word, kTypeWords, syntax::ResourceType::string);
}

}  // namespace nodeward::protocol
