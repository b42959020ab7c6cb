#include "collectors/pci.hpp"

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::collectors {
namespace {

constexpr unsigned kVgaClass = 0x0300;
constexpr unsigned kThreeDClass = 0x0302;
constexpr unsigned kOtherDisplayClass = 0x0380;
constexpr unsigned kAcceleratorClass = 0x1200;

unsigned parse_hexadecimal(const std::string& text) {
  unsigned value = 0;
  if (text.starts_with("0x")) std::from_chars(text.data() + 2, text.data() + text.size(), value, 16);
  return value;
}

bool may_be_gpu(unsigned device_class) {
  return device_class == kVgaClass || device_class == kThreeDClass || device_class == kOtherDisplayClass ||
         device_class == kAcceleratorClass;
}

}  // namespace

bool is_gpu(const PciIds& ids) {
  constexpr unsigned kEs1000 = 0x515e;  // AMD's display for BMCs
  if (ids.vendor == kNvidia) return ids.device_class == kVgaClass || ids.device_class == kThreeDClass;
  if (ids.vendor == kAmd) return may_be_gpu(ids.device_class) && ids.device != kEs1000;
  // Intel's VGA devices are mostly the graphics inside a processor.
  return ids.vendor == kIntel && ids.device_class == kOtherDisplayClass;
}

bool is_gpu_at(const std::string& directory,
               const std::function<std::string(const std::string& path)>& read) {
  const auto number = [&](const char* file) { return parse_hexadecimal(read(directory + file)); };
  const unsigned device_class = number("/class") >> 8U;
  return may_be_gpu(device_class) && is_gpu({device_class, number("/vendor"), number("/device")});
}

}  // namespace nodeward::collectors
