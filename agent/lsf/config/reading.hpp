// What the readers of LSF's files share. Each goes on past a mistake, so that one run lists them all.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "agent/base/warn.hpp"
#include "agent/lsf/config/cluster.hpp"
#include "agent/lsf/syntax/document.hpp"
#include "agent/lsf/syntax/values.hpp"

namespace nodeward::config {

using syntax::parse_count;
using syntax::parse_yes_or_no;

// A KEY=value line.
struct Setting {
  syntax::Line line;
  std::string key;  // as written
  std::string value;

  [[nodiscard]] bool is(std::string_view name) const;
};

// Lists of sections and columns are blank-separated, and match in any letter case.
class Reading {
 public:
  explicit Reading(Warn warn) : warn_(std::move(warn)) {}

  Cluster cluster;
  std::map<std::string, UserList> user_groups;
  syntax::HostBudget budget{.names = 1'000'000, .wildcards = 4096};

  void mistake(const Error& error) { mistakes_.push_back(error.message); }
  // A failure becomes a mistake of that line.
  void check(const syntax::Line& line, const Result<>& outcome);
  // Silent if the same has been said of another place.
  void warn(std::string_view where, const std::string& message);
  void ignore(std::string_view where, std::string_view what);
  // The same if its name suggests that it changes how jobs run. The others are summed up in one warning.
  void ignore_if_minor(std::string_view where, std::string_view name);

  // Takes the document's mistakes, and warns of all that it holds but `sections`.
  void open(const syntax::Document& document, std::string_view sections);
  // The first of `columns` must be there, and hold a value in each row. Other columns get a warning; but with
  // `has_thresholds`, not those of load indices.
  std::vector<syntax::Row> rows(const syntax::Document& document, std::string_view section,
                                std::string_view columns, bool has_thresholds = false);
  // The last line for each key.
  std::vector<Setting> settings(const std::vector<syntax::Line>& lines);

  // The load index that a column or a key names.
  [[nodiscard]] std::optional<std::size_t> find_load_index(std::string_view name) const;
  // "sched/stop", either of which may be missing.
  Result<> add_threshold(const syntax::Line& line, std::size_t index, std::string_view text,
                         std::vector<Threshold>& thresholds);

  Result<Cluster> finish() &&;

 private:
  Warn warn_;
  std::vector<std::string> mistakes_;
  std::set<std::string> said_;
  std::vector<std::string> minor_;
};

bool is_one_of(std::string_view word, std::string_view list);
bool has_section(const syntax::Document& document, std::string_view name);

// For queues, groups and units.
Result<> check_plain_name(std::string_view name);

// The readers, in the order in which they must run.
void read_lsf_conf(const syntax::Document& document, Reading& reading);
void read_lsf_shared(const syntax::Document& document, Reading& reading);
void read_cluster_file(const syntax::Document& document, const syntax::Document& lsf_shared,
                       Reading& reading);
// Returns DEFAULT_QUEUE, which only the queues can make sense of.
std::optional<Setting> read_lsb_params(const syntax::Document& document, Reading& reading);
void read_groups_and_units(const syntax::Document& lsb_hosts, Reading& reading);
void read_lsb_hosts(const syntax::Document& document, Reading& reading);
void read_lsb_users(const syntax::Document& document, Reading& reading);
void read_lsb_queues(const syntax::Document& document, const std::optional<Setting>& default_queue,
                     Reading& reading);

// For USERS, RUNLIMIT and RESRSV_LIMIT.
Result<> apply_queue_limit(const Setting& setting, Queue& queue, Reading& reading);

}  // namespace nodeward::config
