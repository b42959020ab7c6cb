// The one placement function: request + snapshot -> hosts, slots and cores, or the reason why not. Pure.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "agent/batch/placement/snapshot.hpp"
#include "agent/lsf/config/cluster.hpp"

namespace nodeward::placement {

struct Request {
  int min_slots = 1;
  int max_slots = 1;
  resreq::Requirement requirement;          // the queue's already merged in
  std::vector<config::HostChoice> choices;  // one for each host, or none: any host
  bool is_exclusive = false;                // only hosts with no other job
  // bsub -hostfile: exactly these hosts and slots, in this order. A host appears once.
  std::vector<std::pair<std::size_t, int>> fixed;
  std::optional<std::size_t> submitted_from;  // what `local` means for type and model
  // To ask whether the job could ever run: a load index, and free slots, may come to have any value that the
  // host's size allows.
  bool assumes_any_load = false;
  // bsub -nnodes: exactly this many hosts. The job takes all their slots, or spreads `min_slots` evenly over
  // them.
  int host_count = 0;
  bool takes_all_slots = false;
  bool wants_cores_near_gpus = true;  // on their sockets; it matters only with affinity[]
};

struct HostShare {
  std::size_t host = 0;
  int slots = 0;
  planner::Plan tasks;  // one for each slot, or none without affinity[]
  std::vector<std::size_t> gpus;
};

// An amount that rusage[] reserves: on a host, or from the pool that the host draws on.
struct ReservedAmount {
  std::size_t host = 0;
  std::size_t resource = 0;
  double amount = 0;
  std::optional<std::chrono::seconds> duration;
  bool decays = false;
};

struct Placement {
  std::vector<HostShare> shares;  // the job starts on the first
  std::vector<ReservedAmount> reservations;
  std::vector<std::size_t> exclusive_units;  // under cu[excl]
};

// Refuses what no state of this cluster could serve: an unknown resource or unit type, a string compared
// with a number, a form of span[] that is not supported. The functions below take only requests that pass.
Result<> check(const Snapshot& snapshot, const Request& request);

std::optional<Placement> place(const Snapshot& snapshot, const Request& request);

// A request for a count of hosts as a plain one. It names the hosts and their slots, if enough are to be had.
Request with_hosts_chosen(const Snapshot& snapshot, const Request& request);

// For each host, the slots that the job could take there, by all but affinity[].
std::vector<int> usable_slots(const Snapshot& snapshot, const Request& request);

// A clause that stands in the job's way.
struct Obstacle {
  // In LSF's words where it has some, such as "Job's resource requirements not satisfied".
  std::string summary;
  std::string clause;  // "select[diskut<50]"
  int hosts = 0;       // how many it removed; 0 for one that concerns the job as a whole
  // For the first few of those hosts: "h1: diskut is 52.5 (42.5 measured + 10 reserved), needs < 50".
  std::vector<std::string> details;
};

// Never empty where place() finds nothing.
std::vector<Obstacle> explain(const Snapshot& snapshot, const Request& request);

}  // namespace nodeward::placement
