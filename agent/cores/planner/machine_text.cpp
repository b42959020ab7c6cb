#include "agent/cores/planner/machine_text.hpp"

#include "agent/base/stable_hash.hpp"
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

// This part has lines of its own at the end, which a stored text may lack.
void describe_devices(auto& io, auto& domains, auto& devices) {
  const auto ids = [&](auto& list) { io.list(list, [&](auto& id) { io.number(id); }); };
  for (auto& domain : domains) ids(domain.fast);
  io.list(devices, [&](auto& device) {
    io.choice(device.kind);
    io.choice(device.fabric);
    for (auto* word : {&device.address, &device.name, &device.uuid}) io.word(*word);
    for (auto* id : {&device.vendor, &device.model}) io.number(*id);
    for (auto* number : {&device.index, &device.minor}) io.number(*number);
    io.flag(device.is_down);
    io.set(device.cpus);
    ids(device.bridges);
  });
}

struct NumberWriter {
  std::string text;

  void number(auto value) { text.append(std::to_string(value)).append(" "); }
  void choice(auto value) { number(static_cast<int>(value)); }
  void flag(bool value) { choice(value); }
  // It has no blank. The quote keeps an empty one visible.
  void word(std::string_view value) { text.append("'").append(value).append(" "); }
  void set(const IdSet& ids) { word(ids.ranges()); }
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
  template <typename T>
  void choice(T& value) {
    unsigned position = 0;
    number(position);
    failed |= position > static_cast<unsigned>(T::last);
    value = failed ? T{} : static_cast<T>(position);
  }
  void flag(bool& value) { value = take_word(text) == "1"; }
  void word(std::string& value) {
    std::string_view quoted = take_word(text);
    take_until(quoted, '\'');
    value = quoted;
  }
  void set(IdSet& ids) {
    std::string ranges;
    word(ranges);
    Result<IdSet> parsed = IdSet::parse(ranges);
    failed |= !parsed;
    ids = std::move(parsed).value_or({});
  }
  void list(auto& items, const auto& each) {
    std::size_t count = 0;
    number(count);
    failed |= count > kMaxIds;
    items.resize(failed ? 0 : count);
    for (auto& item : items) each(item);
  }
};

std::string check_sum(std::string_view body) { return std::to_string(stable_hash(body)); }

}  // namespace

std::string encode_machine(const Machine& machine, std::string_view stamp) {
  NumberWriter writer;
  describe(writer, machine);
  std::string text = formatted("{}\n{}\n{}\n{}\n", kHeader, stamp, writer.text, check_sum(writer.text));
  if (!machine.devices) return text;
  writer = {};
  describe_devices(writer, machine.domains, *machine.devices);
  return formatted("{}{}\n{}\n", text, writer.text, check_sum(writer.text));
}

std::optional<Machine> decode_machine(std::string_view text, std::string_view stamp) {
  if (take_until(text, '\n') != kHeader || take_until(text, '\n') != stamp) return std::nullopt;
  NumberReader reader{take_until(text, '\n')};
  if (take_until(text, '\n') != check_sum(reader.text)) return std::nullopt;
  Machine machine;
  describe(reader, machine);
  if (!text.empty()) {
    reader.text = take_until(text, '\n');
    reader.failed |= take_until(text, '\n') != check_sum(reader.text);
    describe_devices(reader, machine.domains, machine.devices.emplace());
  }
  return !reader.failed && check_numbering(machine) ? std::optional{std::move(machine)} : std::nullopt;
}

}  // namespace nodeward::planner
