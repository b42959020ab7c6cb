// Values that travel, and are stored, as LSF's words for them.
#pragma once

#include <string_view>

#include "agent/batch/placement/host_status.hpp"
#include "agent/lsf/syntax/resource_rows.hpp"

namespace nodeward::protocol {

enum class JobStatus { pending, held, running, stopped, preempted, out_of_reach, done, exited };

std::string_view word_for(JobStatus status);           // PEND, PSUSP, RUN, ...
std::string_view word_for(syntax::ResourceType type);  // Numeric, Boolean or String
inline std::string_view word_for(const placement::HostStatus& status) { return status.word(); }

// With any other word, a job counts as out of reach, and a resource as a string.
void read_word(std::string_view word, JobStatus& status);
void read_word(std::string_view word, syntax::ResourceType& type);
inline void read_word(std::string_view word, placement::HostStatus& status) {
  status = placement::HostStatus::from_word(word);
}

template <typename T>
concept SentAsWord = requires(T value) { read_word(std::string_view{}, value); };

}  // namespace nodeward::protocol
