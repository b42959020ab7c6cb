#include "agent/batch/protocol/job.hpp"

#include "agent/base/text.hpp"

namespace nodeward::protocol {
namespace {

// The path is not simplified, because ".." may follow a symbolic link.
std::string below(const std::string& directory, std::string_view path, const JobId& id,
                  const std::vector<Share>& shares) {
  std::string filled;
  while (!path.empty()) {
    const std::string_view two = path.substr(0, 2);
    const std::string value = two == "%J"                      ? std::to_string(id.number)
                              : two == "%I"                    ? std::to_string(id.index)
                              : two == "%%"                    ? "%"
                              : two == "%H" && !shares.empty() ? shares.front().host
                                                               : "";
    filled += value.empty() ? path.substr(0, 1) : value;
    path.remove_prefix(value.empty() ? 1 : 2);
  }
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

std::optional<std::vector<IndexRange>> parse_index_ranges(std::string_view list) {
  const auto number = [](std::string_view digits) { return parse_integer<int>(trim(digits)).value_or(0); };
  std::vector<IndexRange> ranges;
  for (std::string_view piece : split(list, ',')) {
    const bool has_step = contains(piece, ':');
    std::string_view ends = take_until(piece, ':');
    const bool has_end = contains(ends, '-');
    const int first = number(take_until(ends, '-'));
    const IndexRange range{first, has_end ? number(ends) : first, has_step ? number(piece) : 1};
    if (range.first < 1 || range.last < range.first || range.step < 1) return std::nullopt;
    ranges.push_back(range);
  }
  return ranges.empty() ? std::nullopt : std::optional{std::move(ranges)};
}

std::string job_directory(const JobSpec& spec, const JobId& id, const std::vector<Share>& shares) {
  return below(spec.submit_directory, spec.directory, id, shares);
}

std::string job_path(std::string_view path, const JobSpec& spec, const JobId& id,
                     const std::vector<Share>& shares) {
  return below(job_directory(spec, id, shares), path, id, shares);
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
    if (piece.empty()) continue;
    // memmem takes linear time, whatever the texts are.
    const void* const found = ::memmem(name.data(), name.size(), piece.data(), piece.size());
    if (found == nullptr) return false;
    name = {static_cast<const char*>(found) + piece.size(), name.end()};
  }
  return name.ends_with(pattern);
}

void Usage::add(const Usage& part) {
  for (const auto figure :
       {&Usage::cpu_seconds, &Usage::memory_mb, &Usage::swap_mb, &Usage::disk_mb_per_second}) {
    if (part.*figure) this->*figure = (this->*figure).value_or(0) + *(part.*figure);
  }
  // Each host has disks of its own.
  disk_busy_percent = std::max(disk_busy_percent, part.disk_busy_percent);
  ssd_busy_percent = std::max(ssd_busy_percent, part.ssd_busy_percent);
  peak_memory_mb = std::max({peak_memory_mb, part.peak_memory_mb, memory_mb});
}

}  // namespace nodeward::protocol
