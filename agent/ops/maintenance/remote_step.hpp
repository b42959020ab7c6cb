// The programs that a rollout sends to a host, which are remote_step.sh with its variables set, and what
// their replies mean. Pure.
#pragma once

#include "agent/ops/maintenance/state_machine.hpp"

namespace nodeward::maintenance {

// What staging brings to a host.
struct StagedFiles {
  std::string script;
  std::string source;  // there: a directory or a tar archive; empty for none
};

// The verdict that a step tells by status 0, so that a good rollout leaves no failed jobs.
std::optional<Verdict> usual_verdict(const RolloutPlan& plan, Step step, bool is_repeat);

// The program for the step that the host is at. For a waiting host, it only tries to read the source of the
// staged files.
std::string write_remote_step(const RolloutPlan& plan, const HostProgress& host, const StagedFiles& staged,
                              std::optional<Verdict> usual);
// A program that prints what the host's last remote step printed.
std::string write_recall_program(const RolloutPlan& plan, const HostProgress& host);
// Prints the checksum of a directory's names, contents and execute bits, just as a host works it out.
std::string write_checksum_program(const std::string& directory);

// How long to wait for a reply.
Duration reply_time_limit(const RolloutPlan& plan, Step step);

struct StepResult {
  Verdict verdict = Verdict::no_answer;
  std::string detail;
  std::string log;  // its end
};

StepResult read_reply(Step step, const backends::RemoteReply& reply);
// The reply as it would be if status 0 did not stand for the usual verdict.
backends::RemoteReply with_plain_status(backends::RemoteReply reply, std::optional<Verdict> usual);

// Where the host keeps its whole log.
std::string log_on_host(const RolloutPlan& plan, const std::string& host);

}  // namespace nodeward::maintenance
