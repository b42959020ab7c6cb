#include "collectors/health/space.hpp"

#include <dirent.h>
#include <fcntl.h>

#include <deque>

#include "agent/base/handle.hpp"
#include "agent/base/text.hpp"
#include "collectors/health/users.hpp"

namespace nodeward::health {
namespace {

constexpr Duration kLongestSearch = std::chrono::milliseconds{150};
constexpr Duration kTimeBetweenSearches = std::chrono::minutes{1};

struct Shortage {
  std::string expected;
  std::string found;
  bool is_of_inodes = false;
};

std::optional<Shortage> find_shortage(const Rule& rule, const collectors::FreeSpace& space) {
  const double percent = space.total_mb > 0 ? 100 * space.mb / space.total_mb : 100;
  if (space.has_no_inodes() && !rule.inodes && !rule.inode_percent)
    return Shortage{"free inodes", "it full", true};
  if (space.mb < 1 && percent < 1 && !rule.size_mb && !rule.percent) return Shortage{"free space", "it full"};
  if (space.mb < rule.size_mb)
    return Shortage{formatted("{:.0f} MB free", rule.size_mb.value_or(0)), formatted("{:.0f} MB", space.mb)};
  if (percent < rule.percent)
    return Shortage{formatted("{:g}% free", rule.percent.value_or(0)), formatted("{:.1f}%", percent)};
  if (space.total_inodes == 0) return std::nullopt;
  if (space.inodes < rule.inodes)
    return Shortage{formatted("{:.0f} inodes free", rule.inodes.value_or(0)),
                    formatted("{:.0f}", space.inodes), true};
  if (const double share = 100 * space.inodes / space.total_inodes; share < rule.inode_percent)
    return Shortage{formatted("{:g}% of inodes free", rule.inode_percent.value_or(0)),
                    formatted("{:.1f}%", share), true};
  return std::nullopt;
}

// Bytes or files, by owner and by the entry of the top directory that they are in.
using Holdings = std::map<uid_t, std::map<std::string, double>>;

// It goes level by level for a short time, so in a large tree it sees only a part.
Holdings search(const std::string& top, dev_t device, bool counts_files) {
  Holdings holdings;
  const TimePoint limit = Clock::now() + kLongestSearch;
  for (std::deque<std::string> open{""}; !open.empty() && Clock::now() < limit; open.pop_front()) {
    // A user may put a link in a directory's place while we search.
    const int descriptor =
        ::open((top + "/" + open.front()).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
    const Handle<DIR, ::closedir> directory{descriptor < 0 ? nullptr : ::fdopendir(descriptor)};
    while (const dirent* const entry =
               directory && Clock::now() < limit ? ::readdir(directory.get()) : nullptr) {
      const std::string_view name = entry->d_name;
      struct stat status {};
      if (name == "." || name == ".." ||
          ::fstatat(descriptor, entry->d_name, &status, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) != 0 ||
          status.st_dev != device)
        continue;
      const std::string path =
          open.front().empty() ? std::string{name} : formatted("{}/{}", open.front(), name);
      holdings[status.st_uid][path.substr(0, path.find('/'))] +=
          counts_files ? 1 : 512 * static_cast<double>(status.st_blocks);
      if (S_ISDIR(status.st_mode)) open.push_back(path);
    }
  }
  return holdings;
}

std::string describe_owner(Inspection& node, const std::string& item, const Holdings& holdings,
                           bool counts_files) {
  double most = 0;
  Holdings::const_iterator owner;
  for (auto each = holdings.begin(); each != holdings.end(); ++each) {
    double sum = 0;
    for (const auto& [entry, amount] : each->second) sum += amount;
    if (sum > most) std::tie(most, owner) = std::pair{sum, each};
  }
  if (most == 0) return "";
  const auto largest =
      std::ranges::max_element(owner->second, {}, &std::pair<const std::string, double>::second);
  return formatted("; {} has at least {}, most in {}", name_of(node, owner->first),
                   counts_files ? counted(static_cast<std::size_t>(most), "file")
                                : formatted("{:.0f} MB", most / collectors::kBytesPerMb),
                   quote(formatted("{}/{}", item == "/" ? "" : item, largest->first)));
}

}  // namespace

void check_space(Inspection& node, const Rule& rule, const collectors::FreeSpace& space, bool is_local) {
  struct Search {
    std::string result;
    std::optional<TimePoint> time;
  };
  auto& last = node.memory<Search>("search of " + rule.item);
  const std::optional<Shortage> shortage = find_shortage(rule, space);
  if (!shortage) last = {};
  if (!shortage) return;
  if (is_local && (!last.time || Clock::now() - *last.time >= kTimeBetweenSearches)) {
    const Holdings holdings = search(node.root() + rule.item, space.device, shortage->is_of_inodes);
    last = {describe_owner(node, rule.item, holdings, shortage->is_of_inodes), Clock::now()};
  }
  node.fault(rule.item, shortage->expected,
             shortage->found + last.result + ". Log in and remove files; the host then opens by itself");
}

}  // namespace nodeward::health
