// How a check looks at the node, and where it reports. It lives in the process that runs the checks, and
// keeps files open and lists of devices from one pass to the next.
//
// A file that is absent reads as empty. Any other failure makes the check's result unknown.
#pragma once

#include <any>
#include <map>

#include "agent/lsf/settings/collector_settings.hpp"
#include "collectors/health/finding.hpp"
#include "collectors/kernel_file.hpp"
#include "collectors/mount_watch.hpp"

namespace nodeward::health {

class Inspection {
 public:
  Inspection(std::string root, const settings::CollectorSettings& settings)
      : root_(std::move(root)), settings_(settings) {}

  // Empty for this machine. The paths that the functions below take are below it.
  [[nodiscard]] const std::string& root() const { return root_; }
  [[nodiscard]] const settings::CollectorSettings& settings() const { return settings_; }

  // For a file of /proc or /sys that is read at each pass. Both leave out surrounding blanks.
  std::string read(const std::string& path);
  std::string read_once(const std::string& path);
  std::vector<std::string> list(const std::string& path);
  // The same, for a directory of devices.
  std::vector<std::string> list_devices(const std::string& path) {
    return until_devices_change(path, [&] { return list(path); });
  }
  const collectors::MountTable& mounts();
  // As last read.
  [[nodiscard]] const collectors::MountTable& mount_table() const { return mounts_.table(); }
  collectors::MountWatch& mount_watch() { return mounts_; }

  // The result of `make`, which is called again only after the kernel has announced a device event.
  template <typename Make>
  std::invoke_result_t<Make>& until_devices_change(const std::string& key, const Make& make) {
    using Value = std::invoke_result_t<Make>;
    const std::string events = count_device_events();
    Kept& kept = kept_[key];
    if (events.empty() || kept.events != events) {
      kept.value = make();
      kept.events = is_blind() ? "" : events;
    }
    return std::any_cast<Value&>(kept.value);
  }
  // A place for what a check has learnt.
  template <typename Value>
  Value& memory(const std::string& key) {
    std::any& value = kept_[key].value;
    if (!value.has_value()) value = Value{};
    return std::any_cast<Value&>(value);
  }

  // A subject has no check's name here.
  void fault(std::string item, std::string expected, std::string found);
  void suspect(std::string item, std::string expected, std::string found, std::string progress = "");
  void only_warn_of_last() { findings_.back().is_warning = true; }
  void unknown(std::string item, std::string why);
  // For something that should be there. It is no fault if a file could not be read.
  void missing(std::string item, std::string expected, std::string found);
  void expect_count(const std::string& item, std::optional<double> least, std::size_t found);

  [[nodiscard]] bool is_blind() const { return !trouble_.empty(); }
  // All that was reported since the last call. A failure to read is put down to `item`.
  std::vector<Finding> take_findings(const std::string& item);

 private:
  struct Kept {
    std::string events;
    std::any value;
  };

  std::string count_device_events();
  void note_failure(const Error& error);

  std::string root_;
  const settings::CollectorSettings& settings_;
  std::map<std::string, collectors::KernelFile> open_files_;
  collectors::KernelFile event_count_;
  std::string events_seen_;
  collectors::MountWatch mounts_;
  std::map<std::string, Kept> kept_;
  std::vector<Finding> findings_;
  std::string trouble_;
};

}  // namespace nodeward::health
