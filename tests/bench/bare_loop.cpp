// bare_loop MICROSECONDS COUNT: the least that any disk ELIM must do. It sleeps, reads /proc/diskstats and
// writes a line.
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <string_view>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const int file = ::open("/proc/diskstats", O_RDONLY);
  static std::array<char, 65536> text;
  constexpr std::string_view kLine = "1 diskut 0.0\n";
  for (long left = std::strtol(argv[2], nullptr, 10); left > 0; --left) {
    ::usleep(static_cast<useconds_t>(std::strtol(argv[1], nullptr, 10)));
    if (::pread(file, text.data(), text.size(), 0) < 0 ||
        ::write(STDOUT_FILENO, kLine.data(), kLine.size()) < 0)
      return 1;
  }
}
