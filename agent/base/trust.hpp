// Root must not run a file that somebody less trusted can change or replace.
#pragma once

#include <sys/types.h>

#include <span>
#include <string>

#include "agent/base/result.hpp"

namespace nodeward {

// Succeeds if only root and `administrators` can change what the absolute `path` leads to: the file, every
// symbolic link on the way and every directory above them. Otherwise names the weak spot.
Result<> check_only_administrators_can_change(const std::string& path, std::span<const uid_t> administrators);

}  // namespace nodeward
