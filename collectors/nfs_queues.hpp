// /sys/kernel/sunrpc: how many requests wait for each NFS server just now. Linux has had it since 5.14.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace nodeward::collectors {

using NfsQueues = std::map<std::string, std::uint64_t>;  // by the server's address

// Empty where the kernel does not tell.
std::optional<NfsQueues> read_nfs_queues(const std::string& root);

}  // namespace nodeward::collectors
