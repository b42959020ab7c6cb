// hung_fuse DIRECTORY: mounts a FUSE file system that takes each request and never answers, so that its
// callers cannot even be killed. It prints a line when it is mounted. Ending it releases them all.
//
// hung_fuse FILE writes: mounts one page of zeros, and hangs only on writes.
#include <fcntl.h>
#include <linux/fuse.h>
#include <sys/mount.h>
#include <unistd.h>

#include <array>
#include <vector>

#include "agent/base/fd.hpp"

namespace {

template <typename Body>
bool answer(const nodeward::Fd& kernel, const fuse_in_header& request, const Body& body, int error = 0) {
  struct {
    fuse_out_header header;
    Body body;
  } reply{{.error = -error, .unique = request.unique}, body};
  reply.header.len = error == 0 ? sizeof reply : sizeof reply.header;
  return ::write(kernel.get(), &reply, reply.header.len) > 0;
}

}  // namespace

int main(int argc, char** argv) {
  using namespace nodeward;
  ::alarm(300);  // so that nothing stays stuck if the test dies
  const Fd kernel{::open("/dev/fuse", O_RDWR | O_CLOEXEC)};
  const std::string options = formatted("fd={},rootmode={},user_id=0,group_id=0,allow_other", kernel.get(),
                                        argc == 3 ? 100000 : 40000);
  if (argc < 2 || !kernel || ::mount("hung", argv[1], "fuse", MS_NOSUID | MS_NODEV, options.c_str()) != 0) {
    complain("hung_fuse", fail_errno("cannot mount").message);
    return 1;
  }
  std::vector<char> request(1 << 20);
  while (::read(kernel.get(), request.data(), request.size()) > 0) {
    fuse_in_header header{};
    std::memcpy(&header, request.data(), sizeof header);
    if (header.opcode == FUSE_INIT) {
      const fuse_init_out init{.major = FUSE_KERNEL_VERSION, .minor = 23, .max_write = 4096};
      if (!answer(kernel, header, init) || !print("mounted\n")) return 1;
    }
    if (argc == 2 || header.opcode == FUSE_INIT || header.opcode == FUSE_WRITE) continue;
    if (header.opcode == FUSE_GETATTR) {
      answer(kernel, header, fuse_attr_out{.attr = {.ino = 1, .size = 4096, .mode = 0100666, .nlink = 1}});
    } else if (header.opcode == FUSE_OPEN) {
      answer(kernel, header, fuse_open_out{});
    } else {
      answer(kernel, header, std::array<char, 4096>{}, header.opcode == FUSE_READ ? 0 : ENOSYS);
    }
  }
  return 0;
}
