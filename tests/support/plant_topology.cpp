// plant_topology CACHE_FILE SYNTHETIC: makes the ledger's topology cache describe another machine.
#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "agent/cores/bind/discovery.hpp"
#include "agent/cores/planner/machine_text.hpp"

namespace nodeward {
namespace {

Result<> plant(const std::string& path, const std::string& description) {
  const std::string old = NW_TRY(read_file(path));
  const std::string_view stamp = split(old, '\n').at(1);
  NW_TRY(write_file(path, planner::encode_machine(NW_TRY(bind::load_machine(description)), stamp), 0644));
  return Ok{};
}

}  // namespace
}  // namespace nodeward

int main(int argc, char** argv) {
  using namespace nodeward;
  const Result<> outcome =
      argc == 3 ? plant(argv[1], argv[2]) : fail("usage: plant_topology CACHE_FILE SYNTHETIC");
  if (!outcome) complain("plant_topology", outcome.error().message);
  return outcome ? 0 : 1;
}
