// A copy of nodeward.conf and of every file that it depends on. One process can take the copy, which may
// hang, and another can use it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/lsf/syntax/site_files.hpp"

namespace nodeward::settings {

class ConfFiles {
 public:
  // Of the file that the user has named, or else of the site's.
  static ConfFiles read(const std::optional<std::string>& named, const syntax::SiteFiles& files);

  // One line of text, and back.
  [[nodiscard]] std::string encoded() const;
  static ConfFiles decode(std::string_view line);

  [[nodiscard]] const std::vector<std::string>& paths() const { return paths_; }
  // With the included files and lsb.hosts.
  [[nodiscard]] std::vector<std::string> all_paths() const;
  [[nodiscard]] syntax::Document settings() const;
  // Empty unless a row names hosts.
  [[nodiscard]] syntax::Document lsb_hosts() const;

  // Why this copy seems to be unreadable or half written. Empty if it seems whole.
  [[nodiscard]] std::string find_damage(const ConfFiles& earlier) const;

  bool operator==(const ConfFiles&) const = default;

 private:
  struct Copy {
    bool is_read = false;
    std::string text;  // the bytes, or why they could not be read
    bool operator==(const Copy&) const = default;
  };

  [[nodiscard]] Result<std::string> bytes_of(const std::string& path) const;

  std::vector<std::string> paths_;
  std::string lsb_hosts_path_;
  std::map<std::string, Copy> copies_;
};

}  // namespace nodeward::settings
