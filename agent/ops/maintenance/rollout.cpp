#include "agent/ops/maintenance/rollout.hpp"

#include <array>

#include "agent/base/text.hpp"

namespace nodeward::maintenance {
namespace {

constexpr auto kStepNames = std::to_array<std::string_view>(
    {"waiting", "closing", "draining", "staging", "script", "rebooting", "checking", "opening", "releasing",
     "done", "failed", "skipped", "cancelled"});

bool can_be_retried(const HostProgress& host) {
  return host.step == Step::failed || host.step == Step::skipped;
}

}  // namespace

std::string_view to_string(Step step) { return kStepNames.at(static_cast<std::size_t>(step)); }

std::optional<Step> parse_step(std::string_view name) {
  const auto* const found = std::ranges::find(kStepNames, name);
  if (found == kStepNames.end()) return std::nullopt;
  return static_cast<Step>(found - kStepNames.begin());
}

int Rollout::count(Step step) const {
  return static_cast<int>(std::ranges::count(hosts, step, &HostProgress::step));
}

int Rollout::count_out() const {
  return static_cast<int>(std::ranges::count_if(hosts, is_out, &HostProgress::step));
}

bool Rollout::is_settled() const { return is_over() || (mode == Mode::paused && count_out() == 0); }

std::string_view Rollout::state() const {
  if (count(Step::done) == std::ssize(hosts)) return "done";
  if (mode == Mode::cancelled) return is_settled() ? "cancelled" : "cancelling";
  if (mode == Mode::paused) return is_settled() ? "paused" : "pausing";
  return is_over() ? "incomplete" : "running";
}

Result<> Rollout::pause() {
  if (is_over() || mode == Mode::cancelled) return fail("rollout {} is {}", plan.id, state());
  if (mode == Mode::running) pause_reason = "by request";
  mode = Mode::paused;
  return Ok{};
}

void Rollout::resume() {
  if (mode != Mode::paused) return;
  mode = Mode::running;
  pause_reason.clear();
  failures = 0;
}

Result<> Rollout::cancel() {
  if (state() == "done") return fail("rollout {} is done", plan.id);
  mode = Mode::cancelled;
  pause_reason.clear();
  return Ok{};
}

Result<int> Rollout::retry(const std::vector<std::string>& names, bool skips_script, UnixTime now) {
  if (mode == Mode::cancelled) return fail("rollout {} was cancelled; start another", plan.id);
  for (const std::string& name : names) {
    const auto host = std::ranges::find(hosts, name, &HostProgress::host);
    if (host == hosts.end()) return fail("{} is not in rollout {}", quote(name), plan.id);
    if (!can_be_retried(*host)) return fail("{} has not failed: it is {}", name, to_string(host->step));
  }
  if (std::ranges::none_of(hosts, can_be_retried)) return fail("no host has failed or been skipped");
  int scripts = 0;
  for (HostProgress& host : hosts) {
    if (!can_be_retried(host) || (!names.empty() && !contains(names, host.host))) continue;
    if (skips_script && host.is_touched && host.first_remote_step <= Step::script)
      host.first_remote_step = plan.reboots || plan.payload.ends_in_reboot ? Step::rebooting : Step::checking;
    if (host.first_remote_step == Step::staging) {
      ++host.attempt;
      ++scripts;
    }
    ++host.retries;
    host.step = Step::waiting;
    host.since = now;
    host.detail.clear();
  }
  resume();
  return scripts;
}

}  // namespace nodeward::maintenance
