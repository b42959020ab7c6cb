// Asks Slurm's commands, in formats of our own choosing, and reads their answers.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/base/process.hpp"
#include "agent/base/warn.hpp"

namespace nodeward::backends::slurm {

// sinfo's StateComplete: a base state and flags, such as idle+drain+power_down.
class NodeState {
 public:
  NodeState() = default;
  explicit NodeState(std::string_view text);
  // `any` is words, separated by blanks.
  [[nodiscard]] bool has(std::string_view any) const;
  [[nodiscard]] bool has_only(std::string_view these) const;

 private:
  std::vector<std::string> words_;
};

struct Node {
  std::string name;
  NodeState state;
  bool responds = true;
  bool is_closed = false;  // drained, down or failed
  bool takes_jobs = false;
  int cpus = 0;
  int allocated_cpus = 0;
  std::optional<double> load;
  std::optional<double> free_mb;
  std::optional<double> memory_mb;
  std::vector<std::string> features;
  std::vector<std::pair<int, std::string>> partitions;  // with their priority tiers, the lowest first
  std::string reason;
};

Result<std::vector<Node>> list_nodes(const ProgramRunner& runner);

struct ListedJob {
  std::string id;
  std::string user;
  std::string state;
  std::vector<std::string> nodes;  // those it has, or while it is pending those it asks for
};

// Every unfinished job that `filter`, a list of squeue's options, lets through.
Result<std::vector<ListedJob>> list_jobs(const ProgramRunner& runner, const Argv& filter);

struct Switch {
  std::string name;
  std::size_t level = 0;
  std::vector<std::string> members;  // nodes at level 0, else switches
};

// None without topology/tree. It warns if the site describes its network in another way.
Result<std::vector<Switch>> list_switches(const ProgramRunner& runner, const Warn& warn);

// When the node last booted, as far as Slurm has been told.
Result<std::optional<std::time_t>> read_boot_time(ProgramRunner runner, const std::string& node);

// The shortest time after which power saving switches off a drained node. Empty if it never does.
Result<std::optional<Duration>> read_suspend_time(const ProgramRunner& runner);

// A value in `scontrol show config`.
Result<std::string> read_parameter(const ProgramRunner& runner, std::string_view name);

}  // namespace nodeward::backends::slurm
