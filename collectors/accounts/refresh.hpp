// A reader asks the daemon to bring a job's record up to date, through a socket beside the records. The
// answer is empty: the records alone decide who may know what.
#pragma once

#include <functional>

#include "agent/base/fd.hpp"

namespace nodeward::accounts {

inline constexpr std::string_view kRefreshSocket = "refresh";

Result<Fd> listen_for_refreshes(const std::string& directory);
// Calls `refresh` for each request that is waiting, and then answers it.
void answer_refreshes(const Fd& socket, const std::function<void(const std::string& job)>& refresh);

// An empty `job` means all. Returns whether a daemon is there, even if it has not answered in time.
bool ask_for_refresh(const std::string& directory, std::string_view job);

}  // namespace nodeward::accounts
