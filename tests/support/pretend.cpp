// A library for LD_PRELOAD that makes this machine seem worse. Variables choose how:
//
//   PRETEND_FAULT=FILE      FILE holds two ints, shared by all processes: a countdown and an errno.
//   PRETEND_FAULT_DIR=DIR   Each call on a path in DIR counts down, and the one that reaches zero fails.
//   PRETEND_SLOW=FILE       Name look-ups wait for as long as FILE exists, and make FILE.waiting.
//
// The system's headers are left out on purpose: they would redirect or redeclare these names.
#include <dlfcn.h>
#include <sys/mman.h>

#include <array>
#include <cerrno>
#include <cstddef>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,bugprone-macro-parentheses,cert-*)
namespace {

using Word = long;  // wide enough for any argument or result of these functions

template <typename... Arguments>
Word call_real(const char* name, Arguments... arguments) {
  return reinterpret_cast<Word (*)(Arguments...)>(::dlsym(RTLD_NEXT, name))(arguments...);
}

// NOLINTNEXTLINE(performance-no-int-to-ptr)
char* text_at(Word address) { return reinterpret_cast<char*>(address); }
const char* setting(const char* name) { return text_at(call_real("getenv", name)); }

bool is_hit(const char* path) {
  const char* const directory = setting("PRETEND_FAULT_DIR");
  if (directory == nullptr || __builtin_strncmp(path, directory, __builtin_strlen(directory)) != 0)
    return false;
  static auto* const kShared = [] {
    constexpr int kReadAndWrite = 2;
    const auto file = static_cast<int>(call_real("open", setting("PRETEND_FAULT"), kReadAndWrite));
    void* const mapped = ::mmap(nullptr, 2 * sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    call_real("close", file);
    return static_cast<int*>(mapped);
  }();
  if (__atomic_sub_fetch(kShared, 1, __ATOMIC_SEQ_CST) != 0) return false;
  errno = kShared[1];
  return true;
}

bool is_hit(int fd) {
  std::array<char, 32> link{};
  std::array<char, 4096> path{};
  __builtin_snprintf(link.data(), link.size(), "/proc/self/fd/%d", fd);
  call_real("readlink", link.data(), path.data(), path.size() - 1);
  return is_hit(path.data());
}

void wait_while_slow() {
  const char* const path = setting("PRETEND_SLOW");
  while (path != nullptr && static_cast<int>(call_real("access", path, 0)) == 0) {
    std::array<char, 4096> sign{};
    __builtin_snprintf(sign.data(), sign.size(), "%s.waiting", path);
    call_real("mkdir", sign.data(), 0700);
    call_real("usleep", 10'000);
  }
}

}  // namespace

#define WRAP(name, fails, failure)                                    \
  extern "C" Word name(Word first, Word b, Word c, Word d, Word e) {  \
    return (fails) ? (failure) : call_real(#name, first, b, c, d, e); \
  }
#define ON_PATH(name) WRAP(name, is_hit(text_at(first)), -1)
#define ON_FD(name) WRAP(name, is_hit(static_cast<int>(first)), -1)
#define SLOW(name) WRAP(name, (wait_while_slow(), false), 0)

// clang-format off
ON_PATH(open) ON_PATH(open64) ON_PATH(__open_2) ON_PATH(stat) ON_PATH(stat64) ON_PATH(lstat) ON_PATH(lstat64)
ON_PATH(access) ON_PATH(mkdir) ON_PATH(mkfifo) ON_PATH(unlink) ON_PATH(rename) ON_PATH(statvfs)
WRAP(opendir, is_hit(text_at(first)), 0)
ON_FD(read) ON_FD(__read_chk) ON_FD(pread) ON_FD(pread64) ON_FD(write) ON_FD(pwrite) ON_FD(pwrite64) ON_FD(lseek)
ON_FD(fstat) ON_FD(fstat64) ON_FD(fsync) ON_FD(fdatasync) ON_FD(ftruncate) ON_FD(ftruncate64) ON_FD(flock)
ON_FD(fallocate)
SLOW(getpwuid) SLOW(getpwuid_r) SLOW(getaddrinfo)
    // clang-format on
    // NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,bugprone-macro-parentheses,cert-*)
