// NFS servers that leave requests unanswered. All hosts share a server, so with no row that is only a
// warning.
#include <memory>

#include "agent/base/text.hpp"
#include "collectors/health/check.hpp"
#include "collectors/nfs_load.hpp"
#include "collectors/nfs_queues.hpp"

namespace nodeward::health {
namespace {

// With hundreds of mounts, a look at the counters costs more than all other checks.
constexpr Duration kBetweenQuietLooks = std::chrono::seconds{7};

struct Seen {
  std::shared_ptr<collectors::NfsLoad> load = std::make_shared<collectors::NfsLoad>();
  TimePoint next_look;
};

void check_servers(Inspection& node, const Rules& rules) {
  auto& [load, next_look] = node.memory<Seen>("nfs");
  if (Clock::now() < next_look || std::ranges::none_of(node.mounts().all(), &collectors::Mount::is_nfs))
    return;
  next_look = Clock::now() + kBetweenQuietLooks;
  const auto is_empty = [](const auto& queue) { return queue.second == 0; };
  if (const auto queues = collectors::read_nfs_queues(node.root());
      queues && std::ranges::all_of(*queues, is_empty))
    return;
  load->collect({node.root(), std::nullopt, node.settings(), [](std::string_view /*message*/) {}});
  for (const auto& [key, server] : load->servers()) {
    if (!server.is_stalled && !server.has_queue) continue;
    next_look = {};
    node.suspect(server.name, "an answer", "the server stalled", std::to_string(server.transport.answers));
    const std::string& name = server.name;
    if (std::ranges::none_of(
            rules, [&](const Rule& rule) { return rule.item.empty() || matches_glob(rule.item, name); }))
      node.only_warn_of_last();
  }
}

Result<> understand_nfs(Rule& rule) {
  if (!contains(rule.item, '/')) return Ok{};
  return fail("ITEM is a server's name, as its mounts have it; for {}, write a `mount` row",
              quote(rule.item));
}

}  // namespace

constexpr Check kNfsCheck{.name = "nfs",
                          .item = Check::Item::pattern,
                          .expectations = "up",
                          .run = check_servers,
                          .understand = understand_nfs};

}  // namespace nodeward::health
