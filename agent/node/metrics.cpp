#include "agent/node/metrics.hpp"

#include "agent/base/text.hpp"

namespace nodeward::node {
namespace {

std::string gauge(std::string_view name, std::string_view help) {
  return formatted("# HELP nodeward_{0} {1}\n# TYPE nodeward_{0} gauge\n", name, help);
}

template <typename Number>
std::string gauge(std::string_view name, std::string_view help, Number value) {
  return gauge(name, help) + formatted("nodeward_{} {}\n", name, value);
}

// Printable text has no line break, and is valid UTF-8.
std::string label_value(std::string_view text) {
  return '"' + replace_all(replace_all(printable(text), "\\", "\\\\"), "\"", "\\\"") + '"';
}

}  // namespace

std::string load_metrics(const Load& load, std::time_t now) {
  std::string text = gauge("sample_timestamp_seconds", "When this file was written.", now);
  text += gauge("load_index", "A load index, in the unit that lsinfo gives.");
  // The supervisor lets through only names that need no escapes.
  for (const auto& [name, value] : load.numbers)
    text += formatted("nodeward_load_index{{name=\"{}\"}} {:.10g}\n", name, value);
  // What was found is left out: it may change at every pass, and each change would be a new series.
  const auto add_findings = [&](std::string_view name, std::string_view help,
                                const std::vector<health::Finding>& all) {
    text += gauge(name, help);
    for (const health::Finding& each : all) {
      text +=
          formatted("nodeward_{}{{check={},item={},expected={}}} 1\n", name, label_value(each.subject.check),
                    label_value(each.subject.item), label_value(each.expected));
    }
  };
  add_findings("fault", "A health check that fails.", load.faults.value_or(std::vector<health::Finding>{}));
  add_findings("warning", "A health check that fails, but closes nothing.", load.warnings);
  return text;
}

std::string disk_metrics(const std::vector<collectors::Device>& devices, const jobs::DiskUses& uses) {
  std::string text;
  using collectors::DiskFigures;
  const auto add_series = [&](std::string_view name, std::string_view help, double DiskFigures::*figure,
                              double factor) {
    text += gauge(name, help);
    for (const collectors::Device& disk : devices) {
      if (!disk.counted || !disk.figures) continue;
      text += formatted("nodeward_{}{{disk={},class=\"{}\"}} {:.6g}\n", name, label_value(disk.name),
                        !disk.rotational   ? "disk"
                        : *disk.rotational ? "hdd"
                                           : "ssd",
                        *disk.figures.*figure * factor);
    }
  };
  add_series("disk_busy_ratio", "The share of the time in which the disk had a request.",
             &DiskFigures::busy_percent, 0.01);
  add_series("disk_queue_length", "The mean number of its requests in flight.", &DiskFigures::queue_length,
             1);
  add_series("disk_await_seconds", "The mean time that its requests took.", &DiskFigures::await_ms, 0.001);
  add_series("disk_bytes_per_second", "What it read and wrote.", &DiskFigures::mb_per_second,
             collectors::kBytesPerMb);
  const auto add_jobs = [&](std::string_view name, std::string_view help,
                            std::optional<double> jobs::DiskUse::*figure, double factor) {
    text += gauge(name, help);
    for (const auto& [job, use] : uses) {
      if (const auto value = use.*figure)
        text += formatted("nodeward_{}{{jobid={}}} {:.6g}\n", name, label_value(job), *value * factor);
    }
  };
  add_jobs("job_disk_busy_ratio", "A running job's estimated part of diskut.",
           &jobs::DiskUse::disk_busy_percent, 0.01);
  add_jobs("job_ssd_busy_ratio", "Its estimated part of ssdut.", &jobs::DiskUse::ssd_busy_percent, 0.01);
  add_jobs("job_disk_bytes_per_second", "What it reads and writes on the counted disks.",
           &jobs::DiskUse::mb_per_second, collectors::kBytesPerMb);
  return text;
}

std::string nfs_metrics(const std::vector<collectors::NfsFileSystem>& file_systems) {
  using collectors::NfsFigures;
  std::map<std::string, NfsFigures> by_labels;  // one mount may hide another of the same name
  for (const collectors::NfsFileSystem& each : file_systems) {
    if (each.figures)
      by_labels.emplace(
          formatted("filesystem={},mountpoint={}", label_value(each.source), label_value(each.point)),
          *each.figures);
  }
  std::string text;
  const auto add_series = [&](std::string_view name, std::string_view help, auto NfsFigures::*figure,
                              double factor) {
    text += gauge(name, help);
    for (const auto& [labels, figures] : by_labels)
      text += formatted("nodeward_{}{{{}}} {:.6g}\n", name, labels,
                        static_cast<double>(figures.*figure) * factor);
  };
  add_series("nfs_await_seconds", "The mean time that an NFS file system's operations took.",
             &NfsFigures::await_ms, 0.001);
  add_series("nfs_operations_per_second", "Its operations.", &NfsFigures::operations_per_second, 1);
  add_series("nfs_bytes_per_second", "What it read and wrote.", &NfsFigures::mb_per_second,
             collectors::kBytesPerMb);
  add_series("nfs_stalled", "1 if its server has left requests unanswered.", &NfsFigures::is_stalled, 1);
  return text;
}

std::string account_metrics(const std::vector<const accounts::Account*>& running) {
  std::string shares =
      gauge("job_time_ratio", "A share of the time in which a running job's threads have had work to do.");
  std::string idle = gauge("job_idle_ratio", "The share of its life in which no thread had work to do.");
  for (const accounts::Account* account : running) {
    const std::string labels = formatted("jobid={},uid=\"{}\"", label_value(account->job), account->user);
    const accounts::Shares percents = shares_of(*account);
    for (std::size_t part = 0; part < percents.size(); ++part) {
      if (const auto percent = percents[part])
        shares += formatted("nodeward_job_time_ratio{{{},state=\"{}\"}} {:.4f}\n", labels,
                            accounts::kPartNames[part], *percent / 100);
    }
    if (const auto percent = idle_percent_of(*account))
      idle += formatted("nodeward_job_idle_ratio{{{}}} {:.4f}\n", labels, *percent / 100);
  }
  return shares + idle;
}

std::string binding_metrics(const std::optional<std::vector<bind::Claim>>& claims,
                            const std::optional<bind::Audit>& audit) {
  std::string text;
  if (claims) {
    IdSet held;
    for (const bind::Claim& claim : *claims) held |= claim.held_cpus();
    text += gauge("claims", "Live launches in the core ledger.", claims->size());
    text += gauge("claimed_cpus", "Hardware threads that those launches hold.", held.ids().size());
  }
  if (!audit) return text;
  text += gauge("audit_findings", "What nodeward audit finds, by kind.");
  for (const std::string_view kind : {"overlap", "cpus", "memory", "gpu"}) {
    text += formatted("nodeward_audit_findings{{kind=\"{}\"}} {}\n", kind,
                      std::ranges::count(audit->findings, kind, &bind::AuditFinding::kind));
  }
  return text + gauge("audit_unchecked", "Things that the audit could not see.", audit->unchecked.size());
}

}  // namespace nodeward::node
