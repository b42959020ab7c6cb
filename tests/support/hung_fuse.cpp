// hung_fuse DIRECTORY: mounts a FUSE file system that takes each request and never answers, so that its
// callers cannot even be killed. It prints a line when it is mounted. Ending it releases them all.
#include <fcntl.h>
#include <linux/fuse.h>
#include <sys/mount.h>
#include <unistd.h>

#include <vector>

#include "agent/base/fd.hpp"

int main(int argc, char** argv) {
  using namespace nodeward;
  ::alarm(300);  // so that nothing stays stuck if the test dies
  const Fd kernel{::open("/dev/fuse", O_RDWR | O_CLOEXEC)};
  const std::string options =
      formatted("fd={},rootmode=40000,user_id=0,group_id=0,allow_other", kernel.get());
  if (argc != 2 || !kernel || ::mount("hung", argv[1], "fuse", MS_NOSUID | MS_NODEV, options.c_str()) != 0) {
    complain("hung_fuse", fail_errno("cannot mount").message);
    return 1;
  }
  std::vector<char> request(1 << 20);
  while (::read(kernel.get(), request.data(), request.size()) > 0) {
    fuse_in_header header{};
    std::memcpy(&header, request.data(), sizeof header);
    if (header.opcode != FUSE_INIT) continue;
    const struct {
      fuse_out_header header;
      fuse_init_out init;
    } reply{{.len = sizeof reply, .unique = header.unique},
            {.major = FUSE_KERNEL_VERSION, .minor = 23, .max_write = 4096}};
    if (::write(kernel.get(), &reply, sizeof reply) < 0 || !print("mounted\n")) return 1;
  }
  return 0;
}
