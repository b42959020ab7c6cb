#include "agent/cores/bind/picture.hpp"

#include <unistd.h>

#include "agent/base/text.hpp"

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
  std::vector<std::pair<std::string, std::vector<CoreCell>>> rows;
  std::size_t title_width = 0;
  std::size_t cell_width = 0;
  for (const std::vector<std::size_t>& threads : machine_.members(Level::core)) {
    if (threads.empty()) continue;
    const std::string title = row_title(machine_, machine_.cpus[threads.front()]);
    if (rows.empty() || rows.back().first != title) rows.emplace_back(title, std::vector<CoreCell>{});
    title_width = std::max(title_width, title.size());
    cell_width = std::max(cell_width, rows.back().second.emplace_back(cell_of(threads, in_colour)).width);
  }
  const std::size_t cells_per_line =
      std::max<std::size_t>((kLineWidth - title_width) / (cell_width + 1) / 4 * 4, 1);
  std::string text = summary(machine_);
  for (const auto& [title, cells] : rows) {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (i % cells_per_line == 0) text += formatted("\n{:<{}} ", i == 0 ? title : "", title_width);
      text.append(cell_width + 1 - cells[i].width, ' ').append(cells[i].text);
    }
  }
  return formatted("{}\n\n{}", text, legend(labels_mean));
}

bool wants_colour(const Environment& environment) {
  return ::isatty(STDOUT_FILENO) == 1 && environment.get("NO_COLOR").empty() &&
         environment.get("TERM") != "dumb";
}

}  // namespace nodeward::bind
