#include "agent/cores/bind/claim.hpp"
#include "agent/cores/bind/lsf_job.hpp"
#include "tests/fuzz/fuzz.hpp"

// What the wrapper reads of other people's making: ledger entries, the scheduler's file, process names.
void nodeward::fuzz(const std::string& input) {
  if (auto claim = bind::parse_claim(input)) {
    require(bind::parse_claim(to_text(*claim)) == claim);
    require(union_of(claim->plan).held().includes(claim->held_cpus()));
  }
  for (const auto& task : bind::parse_affinity_file(input, "n1").value_or({})) require(!task.cpus.empty());
  if (const auto process = collectors::parse_process_stat(input))
    require(process->name.size() < input.size());
}
