#include "collectors/nfs_queues.hpp"

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::collectors {

std::optional<NfsQueues> read_nfs_queues(const std::string& root) {
  const std::string top = root + "/sys/kernel/sunrpc/xprt-switches";
  NfsQueues queues;
  for (const std::string& group : list_directory(top)) {
    for (const std::string& name : list_directory(formatted("{}/{}", top, group))) {
      if (!name.starts_with("xprt-")) continue;
      const std::string directory = formatted("{}/{}/{}", top, group, name);
      const std::string info = read_attribute(directory + "/xprt_info");
      std::map<std::string_view, std::string_view> fields;
      for (std::string_view line : split(info, '\n')) {
        const std::string_view key = take_until(line, '=');
        fields[key] = line;
      }
      const auto length = parse_integer<std::uint64_t>(fields["tasks_queuelen"]);
      if (length) queues[read_attribute(directory + "/dstaddr")] += *length;
    }
  }
  return queues.empty() ? std::nullopt : std::optional{std::move(queues)};
}

}  // namespace nodeward::collectors
