#include "agent/cores/bind/picture.hpp"

#include <unistd.h>

#include "agent/base/text.hpp"
#include "agent/cores/bind/locality.hpp"

namespace nodeward::bind {
namespace {

using planner::Level;

constexpr std::size_t kLineWidth = 100;

std::string summary(const planner::Machine& machine) {
  return formatted("{}, {}, {}, {}\n", counted(machine.socket_ids.size(), "socket"),
                   counted(machine.domains.size(), "NUMA node"),
                   counted(machine.members(Level::core).size(), "core"),
                   counted(machine.cpus.size(), "thread"));
}

std::string row_title(const planner::Machine& machine, const planner::Cpu& cpu) {
  const planner::NumaDomain& domain = machine.domains[cpu.numa];
  const std::string node =
      domain.id < 0 ? "no node"
                    : formatted("node {}{}", domain.id, domain.local.empty() ? " (no memory)" : "");
  return formatted("socket {}  {}", machine.socket_ids[cpu.socket], node);
}

// Plain Ethernet cards are left out where there are faster ones. A device that is beside several rows is
// shown under the first.
std::vector<std::string> things_beside(const planner::Machine& machine, const IdSet& cpus) {
  using planner::Device;
  const planner::Devices nics = machine.devices_of(Device::Kind::nic);
  const auto is_fast = [](const Device& nic) { return nic.fabric != Device::Fabric::ethernet; };
  const bool has_fast_nic = std::ranges::any_of(nics, is_fast);
  std::vector<std::string> things;
  for (const int node : fast_nodes(machine, cpus, machine.node_ids()).ids())
    things.push_back(formatted("HBM node {}", node));
  for (const Device& device : machine.devices.value_or(planner::Devices{})) {
    const bool is_gpu = device.kind == Device::Kind::gpu;
    const auto first =
        std::ranges::find_if(machine.cpus, [&](const planner::Cpu& cpu) { return device.cpus.has(cpu.id); });
    if (first == machine.cpus.end() || !cpus.has(first->id) || (!is_gpu && has_fast_nic && !is_fast(device)))
      continue;
    things.push_back(formatted(
        "{} {}{}{}", is_gpu ? "GPU" : "NIC", printable(device_name(device)), device.is_down ? " (down)" : "",
        cpus.includes(device.cpus) ? "" : formatted(" (beside CPUs {})", device.cpus.ranges())));
  }
  return things;
}

std::string in_lines(const std::vector<std::string>& things, std::size_t indent) {
  std::string text;
  std::size_t column = kLineWidth;
  for (const std::string& thing : things) {
    if (column + thing.size() >= kLineWidth) text.append("\n").append(column = indent, ' ');
    text += "  " + thing;
    column += 2 + thing.size();
  }
  return text;
}

}  // namespace

void Picture::mark(const IdSet& cpus, char symbol, std::string meaning) {
  for (const int id : cpus.ids()) marks_[id] = {{symbol}, std::nullopt};
  meanings_[{symbol}] = std::move(meaning);
}

void Picture::label(const IdSet& cpus, std::string text, std::size_t colour) {
  const Mark mark{std::move(text), colour};
  for (const int id : cpus.ids()) marks_[id] = mark;
}

Picture::CoreCell Picture::cell_of(const std::vector<std::size_t>& threads, bool in_colour) const {
  std::vector<Mark> marks;
  for (const std::size_t cpu : threads) {
    const auto found = marks_.find(machine_.cpus[cpu].id);
    marks.push_back(found != marks_.end() ? found->second : Mark{});
  }
  if (std::ranges::count(marks, marks.front()) == std::ssize(marks)) marks.resize(1);
  std::vector<std::string> pieces;
  std::size_t width = marks.size() - 1;
  for (const auto& [text, colour] : marks) {
    constexpr std::size_t kRed = 31, kColours = 6;
    pieces.push_back(
        in_colour && colour ? formatted("\x1b[1;{}m{}\x1b[0m", kRed + (*colour + 1) % kColours, text) : text);
    width += text.size();
  }
  return {join(pieces, "/"), width};
}

std::string Picture::legend(std::string_view labels_mean) const {
  std::string text = formatted("Each cell is a core (a/b: its threads differ).  {}  . free", labels_mean);
  for (const auto& entry : meanings_) {
    const auto shows_it = [&](const auto& mark) { return mark.second.text == entry.first; };
    if (std::ranges::any_of(marks_, shows_it)) text += formatted("  {} {}", entry.first, entry.second);
  }
  return text + "\n";
}

std::string Picture::draw(std::string_view labels_mean, bool in_colour) const {
  struct Row {
    std::string title;
    std::vector<CoreCell> cells;
    IdSet cpus;
  };
  std::vector<Row> rows;
  std::size_t title_width = 0;
  std::size_t cell_width = 0;
  for (const std::vector<std::size_t>& threads : machine_.members(Level::core)) {
    if (threads.empty()) continue;
    const std::string title = row_title(machine_, machine_.cpus[threads.front()]);
    if (rows.empty() || rows.back().title != title) rows.push_back({title});
    for (const std::size_t cpu : threads) rows.back().cpus.add(machine_.cpus[cpu].id);
    title_width = std::max(title_width, title.size());
    cell_width = std::max(cell_width, rows.back().cells.emplace_back(cell_of(threads, in_colour)).width);
  }
  const std::size_t cells_per_line =
      std::max<std::size_t>((kLineWidth - title_width) / (cell_width + 1) / 4 * 4, 1);
  std::string text = summary(machine_);
  for (const auto& [title, cells, cpus] : rows) {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (i % cells_per_line == 0) text += formatted("\n{:<{}} ", i == 0 ? title : "", title_width);
      text.append(cell_width + 1 - cells[i].width, ' ').append(cells[i].text);
    }
    text += in_lines(things_beside(machine_, cpus), title_width);
  }
  return formatted("{}\n\n{}", text, legend(labels_mean));
}

bool wants_colour(const Environment& environment) {
  return ::isatty(STDOUT_FILENO) == 1 && environment.get("NO_COLOR").empty() &&
         environment.get("TERM") != "dumb";
}

}  // namespace nodeward::bind
