// One look at the farm. Hosts with the same finding share a line.
#include <map>

#include "agent/base/options.hpp"
#include "agent/base/text.hpp"
#include "agent/ops/backends/host_list.hpp"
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

using Level = Diagnosis::Level;

class Findings {
 public:
  void add(const std::string& host, std::string_view subject, Level level, std::string what,
           std::string remedy) {
    Diagnosis& group = groups_[{subject, what}];
    if (group.hosts.empty()) group = {subject, level, std::move(what), std::move(remedy)};
    group.hosts.push_back(host);
  }

  // Faults come first, and among them those of the most hosts.
  void move_to(Diagnoses& diagnoses, std::size_t host_count) {
    Diagnoses all;
    for (auto& [key, group] : groups_) {
      group.finding += ": " + backends::compress_hosts(group.hosts);
      if (group.subject == "sick" && group.hosts.size() > 1 && 2 * group.hosts.size() > host_count) {
        group.finding +=
            formatted(" ({} of {} hosts, so they probably share one cause)", group.hosts.size(), host_count);
        group.remedy =
            "look for a wrong Health row or a failed server; the row `all all - warn` reopens every host";
      }
      all.push_back(std::move(group));
    }
    std::ranges::stable_sort(all, std::greater{}, [](const Diagnosis& each) {
      return std::pair{each.level, each.hosts.size()};
    });
    std::ranges::move(all, std::back_inserter(diagnoses));
  }

 private:
  std::map<std::pair<std::string_view, std::string>, Diagnosis> groups_;
};

struct Expected {
  settings::SchedulerKind scheduler;
  Duration silence;
  settings::SettingsMark settings;
};

void examine_state(const backends::HostReport& host, Findings& findings) {
  const std::vector<std::string> unnamed{host.causes.empty() ? "faults" : host.causes};
  for (const std::string& check : host.is_sick&& host.checks.empty() ? unnamed : host.checks) {
    findings.add(host.name, host.is_sick ? "sick" : "warning", host.is_sick ? Level::fault : Level::doubt,
                 check,
                 host.causes.empty() ? "nodeward health there gives each cause"
                                     : formatted("on {}, {}", host.name, host.causes));
  }
  if (host.ignores_faults) {
    findings.add(host.name, "threshold", host.is_sick ? Level::fault : Level::doubt,
                 host.is_sick ? "sick, but open for want of a threshold on faults" : "no threshold on faults",
                 "nodeward setup lsf --health --apply");
  }
}

void examine_programs(const backends::HostReport& host, const Expected& expected, Findings& findings) {
  if (host.age > expected.silence) {
    findings.add(host.name, "stale", Level::fault,
                 formatted("no report for over {:.0f} minutes, by their own clocks",
                           to_seconds(expected.silence) / 60),
                 "check the clock there, and run nodeward doctor");
  }
  if (host.version && host.version != elim::version_number(version())) {
    findings.add(host.name, "version", Level::doubt,
                 formatted("{}, where this is {}", release_text(*host.version), version()),
                 is_lsf(expected.scheduler)
                     ? "nodeward setup lsf --apply for its LSF_SERVERDIR; then restart its LIM"
                     : "upgrade nodeward there");
  }
  if (host.settings && host.settings->has_mistakes) {
    findings.add(host.name, "settings", Level::fault, "nodeward.conf, or a line of it, is rejected",
                 "nodeward doctor there names the cause, and so does the log");
  }
  if (host.settings && host.settings->digest != expected.settings.digest) {
    findings.add(
        host.name, "settings", Level::doubt,
        host.settings->digest == 0
            ? "no settings, unlike this host"
            : formatted("other settings than this host's (digest {})", host.settings->digest),
        "compare the files that nodeward doctor names, there and here; a change takes a minute to show");
  }
}

void examine_host(const backends::HostReport& host, const Expected& expected, Findings& findings) {
  if (!host.is_up) {
    findings.add(host.name, "silent", Level::fault, "unavailable",
                 "start them, or their scheduler's daemons");
  } else if (!host.reports) {
    findings.add(
        host.name, "silent", Level::fault, "nothing of nodeward's is reported",
        is_lsf(expected.scheduler) ? "run nodeward doctor there" : "run nodeward slurm-update there");
  } else {
    examine_state(host, findings);
    examine_programs(host, expected, findings);
  }
}

}  // namespace

void examine_failed_hosts(const backends::ClusterReport& cluster, Diagnoses& diagnoses) {
  Findings findings;
  for (const backends::HostReport& host : cluster.hosts) {
    if (const auto close = backends::find_rollout_close(host.close); close && close->has_failed) {
      findings.add(host.name, "rollout", Level::fault,
                   formatted("closed by rollout {}, because {}", close->id, close->reason),
                   "repair them; then nodeward maintain retry, or open them by hand");
    }
  }
  findings.move_to(diagnoses, cluster.hosts.size());
}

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
  const settings::NodewardConf config =
      settings::parse_nodeward_conf(settings::ConfFiles::read({}, syntax::SiteFiles{environment}),
                                    {settings::Scope::node, this_host_name(), elim::vocabulary()});
  const Expected expected{scheduler, longest_silence(environment), config.collecting.mark};
  Findings findings;
  std::vector<std::string> names;
  for (const backends::HostReport& host : cluster->hosts) {
    examine_host(host, expected, findings);
    names.push_back(host.name);
  }
  findings.move_to(diagnoses, names.size());
  examine_failed_hosts(*cluster, diagnoses);
  const Examination rows{diagnoses, "settings"};
  for (const std::string& mistake : config.mistakes) rows.fault(mistake, "correct it");
  for (const std::string& row : config.find_unmatched_rows(names)) rows.doubt(row, "correct its HOSTS");
  if (!cluster->trouble.empty())
    whole.doubt("closes and thresholds are not checked: " + cluster->trouble, "start mbatchd");
  if (!contains(cluster->missing_indices, health::kFaultsIndex))
    whole.otherwise_ok(formatted("{}, and all are sound", counted(cluster->hosts.size(), "host")));
  if (const std::vector<std::string>& missing = cluster->missing_indices; !missing.empty()) {
    whole.doubt(formatted("without {}, some faults cannot be seen from here", join(missing, ", ")),
                is_lsf(scheduler) ? "nodeward setup lsf --health --apply" : "declare them in lsf.shared");
  }
  return diagnoses;
}

}  // namespace nodeward::doctor
