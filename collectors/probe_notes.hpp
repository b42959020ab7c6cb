// What one run of a program leaves for the next about its probes. The notes are in memory, belong to one
// user, and last until the next boot. Where they cannot be written, each run starts without any.
#pragma once

#include <optional>
#include <string>

#include "agent/base/clock.hpp"

namespace nodeward::collectors {

class ProbeNotes {
 public:
  struct Note {
    TimePoint written;
    std::string text;
  };

  ProbeNotes();

  [[nodiscard]] bool has_any() const;
  [[nodiscard]] std::optional<Note> read(std::string_view key) const;
  void write(std::string_view key, const Note& note) const;
  void remove(std::string_view key) const;

 private:
  [[nodiscard]] bool is_ours() const;
  [[nodiscard]] std::string path_of(std::string_view key) const;

  std::string directory_;
  std::string mount_namespace_;  // in another, the same path may lead elsewhere
};

}  // namespace nodeward::collectors
