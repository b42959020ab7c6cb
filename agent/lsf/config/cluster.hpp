// A cluster's configuration, as typed values. Agents join without being listed, so what holds for a host is
// a function of its name.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/base/id_set.hpp"
#include "agent/lsf/config/host_choice.hpp"
#include "agent/lsf/config/resource.hpp"
#include "agent/lsf/config/window.hpp"
#include "agent/lsf/resreq/requirement.hpp"
#include "agent/lsf/syntax/host_set.hpp"

namespace nodeward::config {

inline constexpr int kUnlimitedSlots = 1'000'000;

// Jobs start only while the index is on the idle side of `limit`: MB for a size, a fraction for ut.
struct Threshold {
  std::size_t resource = 0;
  double limit = 0;
};

struct HostSettings {
  std::string type = "LINUX";
  std::string model = "DEFAULT";
  double cpu_factor = 1;
  bool is_server = true;                      // if not, `slots` is 0
  std::optional<int> slots;                   // MXJ; empty: one for each CPU
  std::map<std::size_t, std::string> values;  // of its own static resources; "1" for a Boolean
  std::vector<std::size_t> measured;          // the site's dynamic resources that it reports, shared ones too
  std::vector<std::size_t> pools;             // positions in Cluster::pools
  std::vector<Threshold> thresholds;
  Window dispatch_window;
  bool has_affinity = true;
  std::optional<IdSet> cpu_list;
  std::optional<std::size_t> unit;  // its finest compute unit
};

// One instance of a shared resource.
struct Pool {
  std::size_t resource = 0;
  std::optional<std::string> value;  // empty: an ELIM reports it
  std::string hosts;                 // as written
};

struct HostGroup {
  std::string name;
  std::string members;
};

struct ComputeUnit {
  std::string name;
  std::size_t level = 0;  // a position in Cluster::unit_types
  std::optional<std::size_t> parent;
  std::string members;  // hosts and groups at level 0, else units
};

// A queue's USERS, with the groups of lsb.users expanded. Each name is a user's or a system group's.
struct UserList {
  std::string text;  // as written; empty: everybody
  bool has_all = false;
  std::vector<std::string> allowed;
  std::vector<std::string> denied;

  [[nodiscard]] bool allows(std::string_view user, const std::vector<std::string>& groups) const;
};

// One range of RESRSV_LIMIT.
struct ReservationLimit {
  std::string resource;
  resreq::Quantity least;
  std::optional<resreq::Quantity> most;
};

struct Queue {
  std::string name;
  std::string description;
  int priority = 1;
  std::string hosts;  // for choose_hosts(); empty: all
  resreq::Requirement requirement;
  std::string refusal;  // why it takes no jobs, if its RES_REQ is not supported
  std::vector<Threshold> thresholds;
  Window dispatch_window;
  bool allows_exclusive = false;
  std::optional<std::size_t> exclusive_unit_level;  // the coarsest at which cu[excl] is allowed
  std::vector<std::string> preempts;                // queues of lower priority, whichever side declared it
  std::string job_starter;
  bool is_rerunnable = false;
  UserList users;
  std::optional<std::chrono::seconds> default_run_limit;  // both are set, or neither
  std::optional<std::chrono::seconds> longest_run_limit;
  std::vector<ReservationLimit> reservation_limits;
};

// Its USERS, RUNLIMIT and RESRSV_LIMIT, as they were understood. A value may be empty.
std::vector<std::pair<std::string, std::string>> limits_of(const Queue& queue);

struct Parameters {
  std::string default_queue;                 // always one of the queues
  std::vector<std::string> fallback_queues;  // the rest of DEFAULT_QUEUE, for jobs that the first refuses
  std::chrono::seconds clean_period{3600};
  std::chrono::seconds terminate_interval{10};
  int largest_array = 100'000;  // MAX_JOB_ARRAY_SIZE
  int max_pending = 500'000;    // MAX_PEND_JOBS
  bool reserves_per_task = false;
  resreq::Distribution between_jobs = resreq::Distribution::any;  // JOB_DISTRIBUTE_ON_HOST
  std::optional<char> size_unit;                                  // LSF_UNIT_FOR_LIMITS
  bool allows_root_jobs = false;
  std::optional<int> max_user_priority;
  std::optional<bool> limits_job_memory;  // LSB_JOB_MEMLIMIT
  std::optional<bool> enforces_memory;    // LSB_MEMLIMIT_ENFORCE

  // Empty if the site has not said.
  [[nodiscard]] std::optional<bool> kills_at_memory_limit() const {
    return limits_job_memory ? limits_job_memory : enforces_memory;
  }
};

// What the files say of hosts, in the form in which settings_of() looks it up.
struct HostRules {
  // A row of the cluster file's Host section.
  struct Description {
    std::string type;  // empty: the default; so too for the model
    std::string model;
    bool is_server = true;
    std::map<std::size_t, std::string> values;
  };
  // Where a resource is found. A host is in the instance that names it, else in `others`.
  struct Location {
    struct Instance {
      std::optional<std::size_t> pool;
      std::optional<std::string> value;  // each host's own
    };
    std::size_t resource = 0;
    std::vector<Instance> instances;
    syntax::HostPartition instance_of;
    std::optional<std::size_t> others;
  };
  // A row of the Host section of lsb.hosts.
  struct BatchRow {
    std::optional<int> slots;
    std::vector<Threshold> thresholds;
    Window dispatch_window;
    bool has_affinity = true;
    std::optional<IdSet> cpu_list;
  };

  std::vector<std::string> types;             // in lower case
  std::map<std::string, double> cpu_factors;  // by model, in lower case
  std::vector<Description> descriptions;
  syntax::HostIndex description_of;
  std::vector<Location> locations;
  std::vector<BatchRow> rows;
  syntax::HostIndex row_of_host;
  std::vector<std::pair<syntax::SharedHostSet, std::size_t>> row_of_set;  // ranges, wildcards and groups
  std::map<std::string, std::size_t> row_of_kind;  // models, types and "default", in lower case
  syntax::NamedHostSets named;                     // groups and units
  syntax::HostPartition unit_of;
};

struct Cluster {
  std::string name = "nodeward";
  std::vector<std::string> administrators;  // user names
  std::vector<std::string> hosts;           // the servers that the files name one by one, in their order
  std::vector<Resource> resources;          // the built-in ones first
  std::vector<Pool> pools;
  std::vector<HostGroup> groups;
  std::vector<std::string> unit_types;  // finest first
  std::size_t default_unit_level = 0;
  std::vector<ComputeUnit> units;  // in the file's order
  std::vector<Queue> queues;       // never empty; highest priority first
  Parameters parameters;
  HostRules rules;

  [[nodiscard]] const Queue* find_queue(std::string_view queue) const;
  // The position of `type` in unit_types.
  [[nodiscard]] Result<std::size_t> unit_level(std::string_view type) const;
  [[nodiscard]] HostSettings settings_of(std::string_view host) const;
};

}  // namespace nodeward::config
