// A task for tests. It touches 8 MiB and prints its mask, its memory policy and where the pages landed:
//   cpus=0-1 policy=bind:0 N0=2048
// `probe hold` then closes every descriptor and sleeps. `probe forbid COMMAND...` runs COMMAND as a container
// would, with the memory policy calls refused. `probe old COMMAND...` runs it as on a kernel without
// pidfd_open.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "agent/base/fd.hpp"
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward {
namespace {

int run_without(std::array<unsigned, 2> calls, unsigned error, char** command) {
  std::array<sock_filter, 5> steps{{{BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
                                    {BPF_JMP | BPF_JEQ | BPF_K, 2, 0, calls[0]},
                                    {BPF_JMP | BPF_JEQ | BPF_K, 1, 0, calls[1]},
                                    {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
                                    {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | error}}};
  const sock_fprog filter{steps.size(), steps.data()};
  if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
      ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
    ::execvp(command[0], command);
  return 1;
}

std::string report() {
  // A guard page on each side keeps the kernel from merging the mapping with its neighbours.
  constexpr std::size_t kBytes = 8 * kMiB;
  const auto page = static_cast<std::size_t>(::getpagesize());
  char* const memory =
      static_cast<char*>(::mmap(nullptr, kBytes + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) +
      page;
  ::mprotect(memory, kBytes, PROT_READ | PROT_WRITE);
  ::madvise(memory, kBytes, MADV_NOHUGEPAGE);
  std::memset(memory, 1, kBytes);

  const std::string status = read_file("/proc/self/status").value_or("");
  std::string_view mask = std::string_view{status}.substr(status.find("Cpus_allowed_list:"));
  take_word(mask);
  std::string text = formatted("cpus={}", take_word(mask));
  const std::string maps = read_file("/proc/self/numa_maps").value_or("");
  for (std::string_view line : split(maps, '\n')) {
    if (take_word(line) != formatted("{:x}", reinterpret_cast<std::uintptr_t>(memory))) continue;
    text += formatted(" policy={}", join(words(line.substr(0, line.find(" anon="))), ""));
    for (const std::string_view field : words(line))
      text += field.starts_with('N') ? formatted(" {}", field) : "";
  }
  return text + "\n";
}

}  // namespace
}  // namespace nodeward

int main(int argc, char** argv) {
  const std::string_view mode = argc > 1 ? argv[1] : "";
  if (mode == "forbid" && argc > 2)
    return nodeward::run_without({SYS_set_mempolicy, SYS_get_mempolicy}, EPERM, argv + 2);
  if (mode == "old" && argc > 2)
    return nodeward::run_without({SYS_pidfd_open, SYS_pidfd_open}, ENOSYS, argv + 2);
  if (mode == "move" && argc > 2) {  // that process's pages, from NUMA node 0 to node 1
    const std::array<unsigned long, 2> nodes{1, 2};
    const int pid = nodeward::parse_integer<int>(argv[2]).value_or(-1);
    return ::syscall(SYS_migrate_pages, pid, 3, nodes.data(), &nodes[1]) < 0 ? 1 : 0;
  }
  if (!nodeward::print(nodeward::report())) return 1;
  if (mode != "hold") return 0;
  for (int fd = 0; fd < 1024; ++fd) ::close(fd);
  ::sleep(300);
}
