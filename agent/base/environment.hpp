// A copy of a process environment, so that code can be handed one and tests can make one up.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace nodeward {

class Environment {
 public:
  Environment() = default;
  explicit Environment(std::vector<std::string> entries) : entries_(std::move(entries)) {}
  static Environment of_this_process();

  [[nodiscard]] std::optional<std::string_view> find(std::string_view name) const;
  // Empty where the variable is unset.
  [[nodiscard]] std::string get(std::string_view name) const { return std::string{find(name).value_or("")}; }
  void set(std::string_view name, std::string_view value);
  void unset(std::string_view name);

  // As NAME=value.
  [[nodiscard]] const std::vector<std::string>& entries() const { return entries_; }

 private:
  std::vector<std::string> entries_;
};

// The null-terminated array that exec takes. It points into `strings`.
std::vector<char*> c_strings(std::span<const std::string> strings);

std::string this_host_name();

}  // namespace nodeward
