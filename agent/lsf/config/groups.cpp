// The HostGroup and ComputeUnit sections of lsb.hosts.
#include "agent/base/text.hpp"
#include "agent/lsf/config/reading.hpp"

namespace nodeward::config {
namespace {

Result<> reserve_name(const std::string& name, HostRules& rules) {
  NW_TRY(check_plain_name(name));
  if (is_one_of(name, "all others none default")) return fail("{} is a reserved word", quote(name));
  if (rules.description_of.find(syntax::HostName{name}))
    return fail("{} is already the name of a host", quote(name));
  if (!rules.named.emplace(lower(name), nullptr).second)
    return fail("{} is already the name of a host group or a compute unit", quote(name));
  return Ok{};
}

// The rows whose names are not yet taken. All names are registered first, so that a name used above its
// definition is not read as a host.
std::vector<syntax::Row> named_rows(const syntax::Document& document, std::string_view section,
                                    std::string_view columns, Reading& reading) {
  std::vector<syntax::Row> rows;
  for (syntax::Row& row : reading.rows(document, section, columns)) {
    const Result<> outcome = reserve_name(row[words(columns).front()], reading.cluster.rules);
    reading.check(row.line, outcome);
    if (outcome) rows.push_back(std::move(row));
  }
  return rows;
}

// A faulty list gives an empty set, so that the rows that use it do not report further mistakes.
Result<syntax::SharedHostSet> define_set(const std::string& name, std::string_view members,
                                         Reading& reading) {
  syntax::NamedHostSets& named = reading.cluster.rules.named;
  Result<syntax::SharedHostSet> set = syntax::HostSet::parse(members, named, reading.budget);
  named[lower(name)] = set ? *set : std::make_shared<syntax::HostSet>();
  return set;
}

std::string members_of(const syntax::Row& row, std::string_view column, Reading& reading) {
  if (row[column] != "!") return join(words(row[column]), " ");
  reading.ignore(row.line.where, "a member list from egroup, `(!)`,");
  return {};
}

Result<> read_group(const syntax::Row& row, Reading& reading) {
  const HostGroup group{row["GROUP_NAME"], members_of(row, "GROUP_MEMBER", reading)};
  NW_TRY(define_set(group.name, group.members, reading).within("GROUP_MEMBER"));
  reading.cluster.groups.push_back(group);
  return Ok{};
}

void infer_unit_types(const std::vector<syntax::Row>& rows, Reading& reading) {
  std::vector<std::string>& types = reading.cluster.unit_types;
  for (const syntax::Row& row : rows) {
    if (!row["TYPE"].empty() && !contains(types, row["TYPE"])) types.push_back(row["TYPE"]);
  }
  if (types.empty()) return;
  reading.warn(rows.front().line.where,
               formatted("lsb.params has no COMPUTE_UNIT_TYPES, so the types are {}, finest first",
                         quote(join(types, " "))));
}

class UnitReader {
 public:
  explicit UnitReader(Reading& reading) : reading_(reading), cluster_(reading.cluster) {}

  void read(const std::vector<syntax::Row>& rows) {
    for (const syntax::Row& row : rows) reading_.check(row.line, declare(row));
    // Finest first, so that a rack may stand above its enclosures in the file.
    for (std::size_t level = 0; level < cluster_.unit_types.size(); ++level) {
      for (std::size_t position = 0; position < cluster_.units.size(); ++position) {
        if (cluster_.units[position].level != level) continue;
        reading_.check(lines_[position],
                       (level == 0 ? add_hosts(position) : add_units(position)).within("MEMBER"));
      }
    }
  }

 private:
  Result<> declare(const syntax::Row& row) {
    const std::string key = lower(row["NAME"]);
    cluster_.rules.named[key] = std::make_shared<syntax::HostSet>();
    if (row["TYPE"].empty()) return fail("TYPE is empty");
    const std::size_t level = NW_TRY(cluster_.unit_level(row["TYPE"]).within("TYPE"));
    positions_[key] = cluster_.units.size();
    lines_.push_back(row.line);
    cluster_.units.push_back(
        {.name = row["NAME"], .level = level, .members = members_of(row, "MEMBER", reading_)});
    return Ok{};
  }

  Result<> add_hosts(std::size_t position) {
    const ComputeUnit& unit = cluster_.units[position];
    for (const std::string_view word : words(unit.members)) {
      if (positions_.contains(lower(word.substr(word.starts_with('~') ? 1 : 0)))) {
        return fail("{} is a compute unit, but {} is the finest type and holds only hosts and host groups",
                    quote(word), quote(cluster_.unit_types.front()));
      }
    }
    const syntax::SharedHostSet hosts = NW_TRY(define_set(unit.name, unit.members, reading_));
    if (const auto clash = cluster_.rules.unit_of.add(hosts, position, cluster_.hosts))
      return already_inside(clash->host, clash->part);
    return Ok{};
  }

  Result<> add_units(std::size_t position) {
    const ComputeUnit& unit = cluster_.units[position];
    for (const std::string_view word : words(unit.members)) {
      for (const std::string& name : NW_TRY(syntax::expand_names(word, reading_.budget).within(quote(word))))
        NW_TRY(adopt(name, position));
    }
    NW_TRY(define_set(unit.name, unit.members, reading_));
    return Ok{};
  }

  Result<> adopt(const std::string& name, std::size_t parent) {
    const std::size_t level = cluster_.units[parent].level;
    const auto found = positions_.find(lower(name));
    if (found == positions_.end() || cluster_.units[found->second].level + 1 != level) {
      return fail("{} is not a compute unit of type {}, and type {} holds only those", quote(name),
                  quote(cluster_.unit_types[level - 1]), quote(cluster_.unit_types[level]));
    }
    ComputeUnit& member = cluster_.units[found->second];
    if (member.parent.value_or(parent) != parent) return already_inside(name, *member.parent);
    member.parent = parent;
    return Ok{};
  }

  [[nodiscard]] Error already_inside(std::string_view member, std::size_t holder) const {
    return fail("{} is already in the compute unit {}", quote(member), quote(cluster_.units[holder].name));
  }

  Reading& reading_;
  Cluster& cluster_;
  std::map<std::string, std::size_t> positions_;  // by name in lower case
  std::vector<syntax::Line> lines_;               // one for each unit
};

}  // namespace

void read_groups_and_units(const syntax::Document& lsb_hosts, Reading& reading) {
  const auto groups = named_rows(lsb_hosts, "HostGroup", "GROUP_NAME GROUP_MEMBER", reading);
  const auto units = named_rows(lsb_hosts, "ComputeUnit", "NAME MEMBER TYPE", reading);
  for (const syntax::Row& row : groups) reading.check(row.line, read_group(row, reading));
  if (reading.cluster.unit_types.empty()) infer_unit_types(units, reading);
  UnitReader{reading}.read(units);
}

}  // namespace nodeward::config
