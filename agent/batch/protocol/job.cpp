#include "agent/batch/protocol/job.hpp"

#include "agent/base/text.hpp"

namespace nodeward::protocol {
namespace {

// The path is not simplified, because ".." may follow a symbolic link.
std::string below(const std::string& directory, std::string_view path, const JobId& id) {
  const std::string filled =
      replace_all(replace_all(path, "%J", std::to_string(id.number)), "%I", std::to_string(id.index));
  if (filled.empty() || filled == ".") return directory;
  return filled.starts_with('/') ? filled : formatted("{}/{}", directory == "/" ? "" : directory, filled);
}

}  // namespace

std::string to_string(const JobId& id) {
  return id.index == 0 ? std::to_string(id.number) : formatted("{}[{}]", id.number, id.index);
}

Result<JobId> parse_job_id(std::string_view text) {
  std::string_view rest = text;
  JobId id{parse_integer<std::int64_t>(take_until(rest, '[')).value_or(-1)};
  if (rest.ends_with(']')) id.index = parse_integer<int>(rest.substr(0, rest.size() - 1)).value_or(0);
  if (contains(text, '[') ? id.number > 0 && id.index > 0 : id.number >= 0) return id;
  return fail("{}: Illegal job ID", printable(text));
}

std::string job_directory(const JobSpec& spec, const JobId& id) {
  return below(spec.submit_directory, spec.directory, id);
}

std::string job_path(std::string_view path, const JobSpec& spec, const JobId& id) {
  return below(job_directory(spec, id), path, id);
}

std::string job_name(const JobSpec& spec, const JobId& id) {
  const std::string& name = spec.name.empty() && id.index == 0 ? spec.command : spec.name;
  return id.index == 0 ? name : formatted("{}[{}]", name, id.index);
}

bool matches_job_name(std::string_view pattern, std::string_view name) {
  if (!contains(pattern, '*')) return pattern == name;
  const std::string_view head = take_until(pattern, '*');
  if (!name.starts_with(head)) return false;
  name.remove_prefix(head.size());
  while (contains(pattern, '*')) {
    const std::string_view piece = take_until(pattern, '*');
    // memmem takes linear time, whatever the texts are.
    const void* const found = ::memmem(name.data(), name.size(), piece.data(), piece.size());
    if (found == nullptr && !piece.empty()) return false;
    if (!piece.empty()) name = {static_cast<const char*>(found) + piece.size(), name.end()};
  }
  return name.ends_with(pattern);
}

void Usage::add(const Usage& part) {
  if (part.cpu_seconds) cpu_seconds = cpu_seconds.value_or(0) + *part.cpu_seconds;
  if (part.memory_mb) memory_mb = memory_mb.value_or(0) + *part.memory_mb;
  peak_memory_mb = std::max({peak_memory_mb, part.peak_memory_mb, memory_mb});
}

}  // namespace nodeward::protocol
