// The programs that a rollout sends to a host, which are errand.sh with its variables set, and what their
// replies mean. Pure.
#pragma once

#include "agent/ops/maintenance/machine.hpp"

namespace nodeward::maintenance {

// What staging brings to a host.
struct Cargo {
  std::string script;
  std::string source;  // there: a directory or a tar archive; empty for none
};

// For the step that the host is at. For a waiting host, it only tries to read the cargo's source.
std::string write_errand(const Plan& plan, const Progress& host, const Cargo& cargo);
// Prints what the host's last errand printed.
std::string write_recall_program(const Plan& plan, const Progress& host);
// Prints the checksum of a directory's names, contents and execute bits, just as a host works it out.
std::string write_checksum_program(const std::string& directory);

// How long to wait for a reply.
Duration errand_patience(const Plan& plan, Step step);

struct Finding {
  Verdict verdict = Verdict::no_answer;
  std::string detail;
  std::string log;  // its end
};

Finding read_reply(Step step, const schedulers::Reply& reply);

// Where the host keeps its whole log.
std::string log_on_host(const Plan& plan, const std::string& host);

}  // namespace nodeward::maintenance
