#include "agent/base/environment.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include "agent/base/format.hpp"

namespace nodeward {
namespace {

bool defines(std::string_view entry, std::string_view name) {
  return entry.size() > name.size() && entry[name.size()] == '=' && entry.starts_with(name);
}

}  // namespace

Environment Environment::of_this_process() {
  char** end = environ;
  while (end != nullptr && *end != nullptr) ++end;
  return Environment{{environ, end}};
}

std::optional<std::string_view> Environment::find(std::string_view name) const {
  for (const std::string_view entry : entries_) {
    if (defines(entry, name)) return entry.substr(name.size() + 1);
  }
  return std::nullopt;
}

void Environment::set(std::string_view name, std::string_view value) {
  std::string entry = formatted("{}={}", name, value);
  unset(name);
  entries_.push_back(std::move(entry));
}

void Environment::unset(std::string_view name) {
  std::erase_if(entries_, [&](const std::string& entry) { return defines(entry, name); });
}

std::vector<char*> c_strings(std::span<const std::string> strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::string this_host_name() {
  utsname names{};
  ::uname(&names);
  return names.nodename;
}

}  // namespace nodeward
