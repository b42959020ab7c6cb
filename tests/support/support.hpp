// What the unit tests share: temporary trees, and short ways to look inside a Result.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <string>

#include "agent/base/result.hpp"

namespace nodeward {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// The value; an error fails the test with its message.
template <typename T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error{result.error().message};
  return *std::move(result);
}

template <typename T>
std::string error_of(const Result<T>& result) {
  return result ? "(no error)" : result.error().message;
}

class TempTree {
 public:
  TempTree() : root_(std::filesystem::temp_directory_path() / "nodeward-test.XXXXXX") {
    if (::mkdtemp(root_.data()) == nullptr) throw std::runtime_error{"cannot make a temporary directory"};
  }
  TempTree(const TempTree&) = delete;
  TempTree& operator=(const TempTree&) = delete;
  ~TempTree() { std::filesystem::remove_all(root_); }

  [[nodiscard]] const std::string& root() const { return root_; }
  [[nodiscard]] std::string path(const std::string& name) const { return root_ + "/" + name; }

  std::string write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path{path(name)}.parent_path());
    std::FILE* file = std::fopen(path(name).c_str(), "w");
    if (file == nullptr || std::fwrite(text.data(), 1, text.size(), file) != text.size() ||
        std::fclose(file) != 0) {
      throw std::runtime_error{"cannot write " + name};
    }
    return path(name);
  }

 private:
  std::string root_;
};

}  // namespace nodeward
