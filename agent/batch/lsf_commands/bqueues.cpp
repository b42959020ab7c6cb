#include <array>

#include "agent/base/text.hpp"
#include "agent/batch/lsf_commands/load_text.hpp"

namespace nodeward::lsf_commands {
namespace {

constexpr auto kBqueuesFlags = std::to_array<Flag>({{"l", "", "also each queue's settings"},
                                                    {"w", "", "accepted: nothing is cut"},
                                                    kFieldsFlag,
                                                    kJsonFlag,
                                                    kNoHeaderFlag});

// The first columns of the table, in their order, and then some more.
CustomOutput::Record queue_record(const protocol::QueueView& queue) {
  const auto& [pending, running, preempted, stopped, held_back] = queue.counts;
  return {{"queue_name", queue.name},
          {"priority", std::to_string(queue.priority)},
          {"status", formatted("{}:{}", queue.closes.empty() ? "Open" : "Closed",
                               queue.is_active ? "Active" : "Inact")},
          {"max", "-"},
          {"jl_u", "-"},
          {"jl_p", "-"},
          {"jl_h", "-"},
          {"njobs", std::to_string(pending + running + preempted + stopped)},
          {"pend", std::to_string(pending)},
          {"run", std::to_string(running)},
          {"susp", std::to_string(preempted + stopped)},
          {"ssusp", std::to_string(preempted)},
          {"ususp", std::to_string(stopped)},
          {"description", queue.description}};
}

std::string queue_settings(const protocol::QueueView& queue) {
  std::string text = "\n";
  for (const auto& [name, value] : queue.settings) text += formatted("{}:  {}\n", name, printable(value));
  for (const protocol::Close& close : queue.closes) {
    if (!close.comment.empty()) text += formatted("ADMIN ACTION COMMENT: \"{}\"\n", printable(close.comment));
  }
  return text;
}

Result<Output> bqueues(const Arguments& arguments, const Environment& environment) {
  const auto custom = NW_TRY(CustomOutput::from(arguments, queue_record({})));
  const std::vector<protocol::QueueView> queues = NW_TRY(describe_without_hosts(environment)).queues;
  for (const std::string& name : arguments.operands) {
    if (std::ranges::count(queues, name, &protocol::QueueView::name) == 0)
      return fail("{}: No such queue", printable(name));
  }
  const FixedWidthTable table{{{"QUEUE_NAME", 15},
                               {"PRIO", -4},
                               {"STATUS", 14},
                               {"MAX", -4},
                               {"JL/U", -4},
                               {"JL/P", -4},
                               {"JL/H", -4},
                               {"NJOBS", -5},
                               {"PEND", -5},
                               {"RUN", -5},
                               {"SUSP", -5}}};
  std::string text = arguments.has("l") || arguments.has("noheader") ? "" : table.header();
  std::vector<CustomOutput::Record> records;
  for (const protocol::QueueView& queue : queues) {
    if (!arguments.operands.empty() && !contains(arguments.operands, queue.name)) continue;
    std::vector<std::string> cells;
    for (const auto& [field, value] : records.emplace_back(queue_record(queue)))
      cells.push_back(field == "priority" ? value + " " : field == "status" ? " " + value : value);
    text += !arguments.has("l") ? table.row(cells)
                                : formatted("\nQUEUE: {}\n  -- {}\n\nPARAMETERS/STATISTICS\n{}{}{}",
                                            printable(queue.name), printable(queue.description),
                                            table.header(), table.row(cells), queue_settings(queue));
  }
  return Output{custom ? custom->text("bqueues", "QUEUES", records) : text};
}

}  // namespace

constexpr LsfCommand kBqueues{"bqueues",     "[QUEUE]...", "Shows each queue's status and job slots",
                              kBqueuesFlags, bqueues,      "alloc m r u"};

}  // namespace nodeward::lsf_commands
