// The hosts that are sick, report nothing, have gone stale or run another release.
#include "agent/base/options.hpp"
#include "agent/base/text.hpp"
#include "agent/ops/backends/host_reports.hpp"
#include "agent/ops/backends/scheduler.hpp"
#include "agent/ops/doctor/doctor.hpp"
#include "elim/indices.hpp"
#include "elim/lim.hpp"

namespace nodeward::doctor {
namespace {

// Three of the ELIM's intervals, and time for the rounding to minutes and for clocks that differ.
Duration longest_silence(const Environment& environment) {
  const auto site = settings::SiteResources::read(syntax::SiteFiles{environment});
  return std::chrono::minutes{2} +
         3 * elim::describe_resource(site, elim::kClockIndex).interval.value_or(std::chrono::minutes{1});
}

std::string release_text(int number) {
  return number == 0 ? "an older release"
                     : formatted("release {}.{}.{}", number / 10'000, number / 100 % 100, number % 100);
}

void examine_host(const backends::HostReport& host, settings::SchedulerKind scheduler, Duration silence,
                  Diagnoses& diagnoses) {
  if (!host.is_up || !host.reports) {
    Examination{diagnoses, "silent"}.fault(
        host.name + (host.is_up ? " reports nothing of nodeward's" : " is unavailable"),
        !host.is_up ? "start it, or its scheduler's daemons"
        : is_lsf(scheduler)
            ? "run nodeward doctor there"
            : "run nodeward slurm-update there; a node with no local disk has no load to report");
    return;
  }
  if (!host.sickness.empty())
    Examination{diagnoses, "sick"}.fault(formatted("{}: {}", host.name, host.sickness),
                                         "nodeward health there gives each cause");
  if (host.age > silence) {
    Examination{diagnoses, "stale"}.fault(
        formatted("{} last reported {} minutes ago, by its own clock", host.name,
                  host.age.value_or(std::chrono::minutes{}).count()),
        "check its clock, and run nodeward doctor there");
  }
  if (host.version && host.version != elim::version_number(version())) {
    Examination{diagnoses, "version"}.doubt(
        formatted("{} runs {}, and this is {}", host.name, release_text(*host.version), version()),
        is_lsf(scheduler) ? "nodeward setup lsf --apply for its LSF_SERVERDIR; then restart its LIM"
                          : "upgrade nodeward there");
  }
}

}  // namespace

Result<Diagnoses> examine_cluster(const std::optional<std::string>& scheduler_name,
                                  const Environment& environment) {
  const settings::SchedulerKind scheduler = NW_TRY(backends::choose_scheduler(scheduler_name, environment));
  Diagnoses diagnoses;
  const Examination whole{diagnoses, "cluster"};
  const auto cluster = backends::ask_for_reports(scheduler, {backends::scheduler_environment(environment)},
                                                 std::time(nullptr));
  if (!cluster) {
    whole.fault(cluster.error().message, "source the scheduler's profile, or choose it with --scheduler");
    return diagnoses;
  }
  const Duration silence = longest_silence(environment);
  for (const backends::HostReport& host : cluster->hosts) examine_host(host, scheduler, silence, diagnoses);
  if (const std::vector<std::string>& missing = cluster->missing_indices; !missing.empty()) {
    whole.doubt(formatted("without {}, some faults cannot be seen from here", join(missing, " and ")),
                is_lsf(scheduler) ? "nodeward setup lsf --apply --indices " + join(missing, ",")
                                  : "declare it in lsf.shared");
  }
  whole.otherwise_ok(formatted("{}, and all are sound", counted(cluster->hosts.size(), "host")));
  return diagnoses;
}

}  // namespace nodeward::doctor
