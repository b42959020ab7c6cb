// A cluster at one moment, as placement sees it. Hosts, units and resources are known by their positions
// here.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/batch/placement/host_status.hpp"
#include "agent/cores/planner/planner.hpp"
#include "agent/lsf/config/cluster.hpp"

namespace nodeward::placement {

// A numeric or Boolean resource. A host that has no value for it fails every test of it.
struct ResourceLevel {
  std::optional<double> measured;
  double reserved = 0;

  // What select and order see: reservations added to an increasing index, taken from a decreasing one.
  [[nodiscard]] std::optional<double> for_scheduling(const config::Resource& resource) const;
};

// One instance of a shared resource.
struct Pool {
  std::size_t resource = 0;
  ResourceLevel level;
  std::string text;
};

// Present where the host has affinity switched on.
struct Cores {
  std::shared_ptr<const planner::Machine> machine;
  planner::HostState state;  // `busy_cpus` are those of the dispatcher's jobs
  IdSet claimed;             // by launches outside the dispatcher: avoided, but never waited for
};

// One that jobs may have. Its number is its position in Host::gpus.
struct Gpu {
  IdSet cpus;  // those beside it
  bool is_taken = false;
};

struct Host {
  std::string name;
  HostStatus status;
  int slots = 0;
  int free = 0;
  bool has_jobs = false;  // suspended ones too, which may hold no slot
  // Both as long as Snapshot::resources. slots, maxslots, status and hname come from the fields above.
  std::vector<ResourceLevel> levels;
  std::vector<std::string> texts;  // empty: no value
  std::vector<std::size_t> pools;
  std::optional<std::size_t> unit;  // its finest
  std::optional<Cores> cores;
  double promised_mb = 0;  // all the memory that jobs have reserved, used or not; it must fit under maxmem
  std::vector<std::string> faults;  // why it is sick, if it is
  std::vector<Gpu> gpus;
};

struct Unit {
  std::string name;
  std::size_t level = 0;  // a position in Snapshot::unit_types
  std::optional<std::size_t> parent;
};

struct Snapshot {
  std::vector<config::Resource> resources;  // the built-in ones first
  std::vector<Host> hosts;                  // in configuration order, the last key of every sort
  std::vector<Pool> pools;
  std::vector<std::string> unit_types;  // finest first
  std::size_t default_unit_level = 0;
  std::vector<Unit> units;
  char size_unit = 'M';            // of a bare size in a requirement
  bool reserves_per_task = false;  // RESOURCE_RESERVE_PER_TASK
};

// A snapshot with everything but the hosts and the pools.
Snapshot outline_of(const config::Cluster& cluster);

// The unit of that level which holds the host.
std::optional<std::size_t> unit_at(const Snapshot& snapshot, const Host& host, std::size_t level);

}  // namespace nodeward::placement
