#include "elim/lim.hpp"

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "elim/indices.hpp"
#include "elim/protocol.hpp"

namespace nodeward::elim {
namespace {

constexpr std::string_view kIncreasingBuiltIns = "r15s r1m r15m ut pg io ls";
constexpr std::string_view kDecreasingBuiltIns = "it tmp swp mem";

}  // namespace

Lim Lim::detect(const Environment& environment) {
  Lim lim;
  const auto listed = environment.find("LSF_RESOURCES");
  const auto open_list = environment.find("LS_ELIM_RESOURCES");
  if (listed || environment.find("ELIM_ABORT_VALUE") || environment.find("LSF_MASTER")) lim.kind = Kind::ibm;
  if (open_list) lim.kind = Kind::open;
  lim.abort_status = parse_integer<std::uint8_t>(trim(environment.get("ELIM_ABORT_VALUE")));
  if (!listed && !open_list) return lim;

  // A fortified build of an open LIM loses all but the last name of LSF_RESOURCES; its other list is whole.
  std::vector<std::string>& asked = lim.asked.emplace();
  for (const std::string_view name : words(listed.value_or(""))) asked.emplace_back(name);
  for (const std::string_view name : words(open_list.value_or(""))) {
    if (!is_built_in_index(name) && !contains(asked, name)) asked.emplace_back(name);
  }
  return lim;
}

settings::DeclaredResource describe_resource(const settings::SiteResources& site, std::string_view name) {
  if (const auto found = site.resources.find(name); found != site.resources.end()) return found->second;
  const Index* ours = find_index(name);
  return {.increasing = ours != nullptr ? ours->increasing : !contains(words(kDecreasingBuiltIns), name)};
}

std::string host_name_below(const std::string& root) {
  const std::string name = read_attribute(root + "/proc/sys/kernel/hostname");
  return name.empty() ? this_host_name() : name;
}

bool is_built_in_index(std::string_view name) {
  return contains(words(kIncreasingBuiltIns), name) || contains(words(kDecreasingBuiltIns), name);
}

std::string_view withdrawal_value(const settings::DeclaredResource& resource, Lim::Kind lim) {
  if (resource.is_text) return "-";
  // Only an open LIM is known to read the large number as "unknown", and only for a per-host index. Elsewhere
  // it might be read as a real value. That is harmless for a load, but as free space or licences it would
  // attract every job.
  const bool taken_literally = lim == Lim::Kind::ibm || resource.shared;
  return taken_literally && !resource.increasing ? "0" : kUnknownValue;
}

}  // namespace nodeward::elim
