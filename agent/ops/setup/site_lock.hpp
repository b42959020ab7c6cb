// Lets one `setup` at a time change a tree that many hosts share. The lock is a file that is made
// exclusively, because sites often mount such a tree without working file locks.
#pragma once

#include <memory>
#include <string>

#include "agent/base/result.hpp"

namespace nodeward::setup {

class SiteLock {
 public:
  // Waits for its turn. A lock whose holder seems to have died is taken over.
  static Result<std::unique_ptr<SiteLock>> take(const std::string& directory);
  static bool is_taken(const std::string& directory);

  explicit SiteLock(std::string path) : path_(std::move(path)) {}
  SiteLock(const SiteLock&) = delete;
  SiteLock& operator=(const SiteLock&) = delete;
  ~SiteLock();

 private:
  std::string path_;
};

}  // namespace nodeward::setup
