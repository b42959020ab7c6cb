#include "agent/cores/planner/machine_text.hpp"

#include "agent/base/text.hpp"

namespace nodeward::planner {
namespace {

constexpr std::string_view kHeader = "nodeward-topology 1";

// The text is a row of numbers, each list led by its length. One description serves writing and reading.
void describe(auto& io, auto& machine) {
  const auto ids = [&](auto& list) { io.list(list, [&](auto& id) { io.number(id); }); };
  io.list(machine.cpus, [&](auto& cpu) {
    io.number(cpu.id);
    for (auto* position : {&cpu.core, &cpu.l3, &cpu.socket, &cpu.numa}) io.number(*position);
  });
  ids(machine.socket_ids);
  io.list(machine.domains, [&](auto& domain) {
    io.number(domain.id);
    ids(domain.local);
    ids(domain.nearest);
  });
  io.list(machine.nodes, [&](auto& node) {
    io.number(node.id);
    io.number(node.mb);
  });
}

struct NumberWriter {
  std::string text;

  void number(auto value) { text.append(std::to_string(value)).append(" "); }
  void list(const auto& items, const auto& each) {
    number(items.size());
    for (const auto& item : items) each(item);
  }
};

struct NumberReader {
  std::string_view text;
  bool failed = false;

  template <typename T>
  void number(T& value) {
    const auto parsed = parse_integer<T>(take_word(text));
    failed |= !parsed;
    value = parsed.value_or(0);
  }
  void list(auto& items, const auto& each) {
    std::size_t count = 0;
    number(count);
    failed |= count > kMaxIds;
    items.resize(failed ? 0 : count);
    for (auto& item : items) each(item);
  }
};

std::string check_sum(std::string_view body) { return std::to_string(std::hash<std::string_view>{}(body)); }

}  // namespace

std::string encode_machine(const Machine& machine, std::string_view stamp) {
  NumberWriter writer;
  describe(writer, machine);
  return formatted("{}\n{}\n{}\n{}\n", kHeader, stamp, writer.text, check_sum(writer.text));
}

std::optional<Machine> decode_machine(std::string_view text, std::string_view stamp) {
  if (take_until(text, '\n') != kHeader || take_until(text, '\n') != stamp) return std::nullopt;
  NumberReader reader{take_until(text, '\n')};
  if (take_until(text, '\n') != check_sum(reader.text)) return std::nullopt;
  Machine machine;
  describe(reader, machine);
  return !reader.failed && check_numbering(machine) ? std::optional{std::move(machine)} : std::nullopt;
}

}  // namespace nodeward::planner
