// A machine drawn in text: a row for each socket and NUMA node, with a cell for each core, and its devices
// below. Pure.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "agent/base/environment.hpp"
#include "agent/cores/planner/machine.hpp"

namespace nodeward::bind {

class Picture {
 public:
  explicit Picture(const planner::Machine& machine) : machine_(machine) {}

  // A later mark covers an earlier one. Unmarked CPUs are free.
  void mark(const IdSet& cpus, char symbol, std::string meaning);
  void label(const IdSet& cpus, std::string text, std::size_t colour);

  // `labels_mean` goes into the legend.
  [[nodiscard]] std::string draw(std::string_view labels_mean, bool in_colour) const;

 private:
  struct Mark {
    std::string text = ".";
    std::optional<std::size_t> colour;
    bool operator==(const Mark&) const = default;
  };
  struct CoreCell {
    std::string text;
    std::size_t width = 0;
  };

  [[nodiscard]] CoreCell cell_of(const std::vector<std::size_t>& threads, bool in_colour) const;
  [[nodiscard]] std::string legend(std::string_view labels_mean) const;

  const planner::Machine& machine_;
  std::map<int, Mark> marks_;
  std::map<std::string, std::string> meanings_;
};

// On a terminal, unless NO_COLOR is set or the terminal is dumb.
bool wants_colour(const Environment& environment);

}  // namespace nodeward::bind
