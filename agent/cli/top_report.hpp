// The three forms of what `nodeward top` has found. Pure.
#pragma once

#include <map>

#include "agent/base/id_set.hpp"
#include "collectors/jobs/shares.hpp"

namespace nodeward::cli {

struct JobPlace {
  IdSet cpus;
  IdSet nodes;
};

struct TopReport {
  std::vector<jobs::DiskShares> disks;
  std::vector<jobs::NfsShares> nfs;
  std::map<std::string, JobPlace> places;  // of the jobs that hold a claim
  std::map<uid_t, std::string> user_names;
  std::optional<std::string> only_job;
};

std::string top_json(const TopReport& report);
std::string top_tables(const TopReport& report);
// At most 80 columns wide, and `rows` high.
std::string top_screen(const TopReport& report, std::size_t rows, bool has_colour);

}  // namespace nodeward::cli
