#include "collectors/health/inspection.hpp"

#include <array>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::health {
namespace {

constexpr std::size_t kMaxOpenFiles = 256;

// How the kernel says that there is no such file, or that the attribute does not apply to this device now.
bool means_absent(int code) {
  return contains(std::array{ENOENT, ENOTDIR, ENODEV, ENXIO, ESRCH, EINVAL, EOPNOTSUPP}, code);
}

}  // namespace

std::string Inspection::read(const std::string& path) {
  if (!root_.empty() || (open_files_.size() >= kMaxOpenFiles && !open_files_.contains(path)))
    return read_once(path);
  if (const auto text = open_files_[path].read("", path)) return std::string{trim(*text)};
  if (means_absent(errno)) {
    open_files_.erase(path);
    return "";
  }
  open_files_.clear();  // we may have run out of descriptors
  return read_once(path);
}

std::string Inspection::read_once(const std::string& path) {
  Result<std::string> text = read_file(root_ + path);
  if (!text && text.error().code == EMFILE && !open_files_.empty()) {
    open_files_.clear();
    return read_once(path);
  }
  if (!text) note_failure(text.error());
  return text ? std::string{trim(*text)} : "";
}

std::vector<std::string> Inspection::list(const std::string& path) {
  Result<std::vector<std::string>> names = read_directory(root_ + path);
  if (!names && names.error().code == EMFILE && !open_files_.empty()) {
    open_files_.clear();
    return list(path);
  }
  if (!names) note_failure(names.error());
  return std::move(names).value_or({});
}

const collectors::MountTable& Inspection::mounts() {
  mounts_.refresh(root_);
  if (mounts_.failure()) trouble_ = mounts_.failure()->message;
  return mounts_.table();
}

void Inspection::note_failure(const Error& error) {
  if (!means_absent(error.code) && trouble_.empty()) trouble_ = error.message;
}

std::string Inspection::count_device_events() {
  if (!root_.empty()) return "";
  const std::string events{event_count_.read("", "/sys/kernel/uevent_seqnum").value_or("")};
  // An open file follows a device that is renamed.
  if (std::exchange(events_seen_, events) != events) open_files_.clear();
  return events;
}

void Inspection::fault(std::string item, std::string expected, std::string found) {
  findings_.push_back({{"", std::move(item)}, std::move(expected), std::move(found)});
}

void Inspection::suspect(std::string item, std::string expected, std::string found, std::string progress) {
  findings_.push_back({{"", std::move(item)},
                       std::move(expected),
                       std::move(found),
                       Finding::Kind::sign,
                       std::move(progress)});
}

void Inspection::unknown(std::string item, std::string why) {
  findings_.push_back({{"", std::move(item)}, "", std::move(why), Finding::Kind::unknown});
}

void Inspection::missing(std::string item, std::string expected, std::string found) {
  if (!is_blind()) fault(std::move(item), std::move(expected), std::move(found));
}

void Inspection::expect_count(const std::string& item, std::optional<double> least, std::size_t found) {
  if (least && static_cast<double>(found) < *least)
    missing(item, formatted("at least {:g}", *least), std::to_string(found));
}

std::vector<Finding> Inspection::take_findings(const std::string& item) {
  if (is_blind()) unknown(item, std::exchange(trouble_, ""));
  return std::exchange(findings_, {});
}

}  // namespace nodeward::health
