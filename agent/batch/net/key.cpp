#include "agent/batch/net/key.hpp"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "agent/base/fd.hpp"
#include "agent/base/text.hpp"
#include "agent/lsf/syntax/encoding.hpp"

namespace nodeward::net {
namespace {

constexpr std::string_view kKeyPrefix = "nodeward-key-1:";
constexpr std::size_t kKeyBytes = 32;

}  // namespace

Result<> write_new_key(const std::string& path) {
  std::array<unsigned char, kKeyBytes> key{};
  if (::getrandom(key.data(), key.size(), 0) != kKeyBytes) return fail_errno("cannot get random bytes");
  std::string text{kKeyPrefix};
  for (const unsigned char byte : key) text += formatted("{:02x}", byte);
  const Fd file{::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
  if (!file) return fail_errno("cannot make {}", printable(path));
  if (write_all(file.get(), text + "\n") && ::fsync(file.get()) == 0) return Ok{};
  const Error error = fail_errno("cannot write {}", printable(path));
  ::unlink(path.c_str());
  return error;
}

Result<std::string> read_key(const std::string& path) {
  const std::string subject = "key file " + printable(path);
  const Fd file{::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
  struct stat status {};
  if (!file || ::fstat(file.get(), &status) != 0)
    return fail_errno("{} (`nodeward keygen FILE` makes one)", subject);
  if ((status.st_mode & 077) != 0)
    return fail("{} has mode {:04o}; only its owner may read it (chmod 600)", subject,
                status.st_mode & 07777U);
  if (status.st_uid != ::geteuid())
    return fail("{} belongs to uid {}, not to uid {} who runs this", subject, status.st_uid, ::geteuid());
  const std::string text = syntax::normalise_text(read_all(file.get(), 4096).value_or("")).value_or("");
  const std::string_view line = trim(text);
  std::string key;
  for (std::size_t at = kKeyPrefix.size(); line.starts_with(kKeyPrefix) && at + 2 <= line.size(); at += 2) {
    unsigned char byte = 0;
    if (std::from_chars(&line[at], &line[at] + 2, byte, 16).ptr == &line[at] + 2)
      key += static_cast<char>(byte);
  }
  if (key.size() == kKeyBytes && line.size() == kKeyPrefix.size() + 2 * kKeyBytes) return key;
  return fail("{} was not made by `nodeward keygen`", subject);
}

}  // namespace nodeward::net
