// Which of a machine's GPUs a job has, in the order in which its programs will count them. Pure.
#pragma once

#include "agent/base/environment.hpp"
#include "agent/cores/bind/drivers.hpp"

namespace nodeward::bind {

struct JobGpus {
  planner::Devices gpus;
  std::vector<std::string> selectors;  // for each, what names it in its vendor's variable
  std::vector<std::string> doubts;     // why the list or its order may be wrong
};

// `access` is for each of `all`; empty: unknown. Of several vendors, one is chosen.
JobGpus find_job_gpus(const planner::Devices& all, std::span<const Access> access,
                      const Environment& environment);

// The variable that limits a program to some of that vendor's GPUs.
std::string_view visibility_variable(unsigned vendor);
void show_only(Environment& environment, unsigned vendor, std::span<const std::string> selectors);
// Makes the vendors' runtimes count whole cards in PCI order, where they have a choice.
void fix_gpu_order(Environment& environment);

}  // namespace nodeward::bind
