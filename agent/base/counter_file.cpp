#include "agent/base/counter_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "agent/base/text.hpp"

namespace nodeward {
namespace {

constexpr std::string_view kCounterFormat = "nodeward counter 1\n";
constexpr std::size_t kCounterDigits = 20;

}  // namespace

Result<CounterFile> CounterFile::open(const std::string& path) {
  CounterFile counter;
  counter.path_ = path;
  counter.file_ = Fd{::open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)};
  std::string text(kCounterFormat.size() + kCounterDigits, '\0');
  if (!counter.file_ || ::read(counter.file_.get(), text.data(), text.size()) < 0)
    return fail_errno("cannot read {}", printable(path));
  if (text.starts_with(kCounterFormat))
    counter.value_ = parse_integer<std::int64_t>(std::string_view{text}.substr(kCounterFormat.size()));
  // A power cut may leave zeros in a new file.
  counter.is_damaged_ = !counter.value_ && text.find_first_not_of('\0') != std::string::npos;
  return counter;
}

Result<> CounterFile::set(std::int64_t value) {
  const std::string text = formatted("{}{:0{}}\n", kCounterFormat, value, kCounterDigits);
  if (::pwrite(file_.get(), text.data(), text.size(), 0) != std::ssize(text))
    return fail_errno("cannot write {}", printable(path_));
  value_ = value;
  return Ok{};
}

}  // namespace nodeward
