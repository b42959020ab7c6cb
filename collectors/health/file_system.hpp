// Whether a file system is alive. No data is written.
#pragma once

#include "collectors/free_space.hpp"
#include "collectors/health/check.hpp"

namespace nodeward::health {

inline constexpr const char* kWritable = "it writable";

// A block device's file of counters, and a number from it that changes whenever a request ends.
std::string counters_path(const std::string& device);
std::uint64_t completed_requests(const std::string& counters);

// A step that touches `path`.
Step step_on_path(Inspection& node, const std::string& path, std::function<void(Inspection&)> run);

// A fault if the code tells of the file system, and unknown if it tells of us.
void report_failed_call(Inspection& node, const std::string& item, int code);

// Whether jobs cannot write there, as far as the list of mounts tells.
bool is_read_only_for_jobs(Inspection& node, const collectors::Mount& mount);

// Reports under `item` if the file system has shut down, fails or has lost its device. Else returns its
// space, in which `is_read_only` is true only if it has turned read-only without notice. `item` is a path in
// it.
std::optional<collectors::FreeSpace> examine_file_system(Inspection& node, const std::string& item,
                                                         const collectors::Mount& mount);

// Only for a mount that no path leads to.
bool report_lost_device(Inspection& node, const std::string& item, const collectors::Mount& mount);

}  // namespace nodeward::health
