#include "agent/cli/top_report.hpp"

#include <cmath>

#include "agent/base/json.hpp"
#include "agent/base/table.hpp"
#include "agent/base/text.hpp"

namespace nodeward::cli {
namespace {

using jobs::DiskShares;

constexpr std::size_t kScreenColumns = 80;
constexpr std::size_t kBarColumns = 20;
constexpr std::size_t kMostIdleShown = 8;

std::string one_decimal(std::optional<double> value, const char* unknown) {
  return value ? formatted("{:.1f}", *value) : unknown;
}

std::optional<double> figure_of(const DiskShares& disk, double collectors::DiskFigures::*figure) {
  return disk.figures ? std::optional{*disk.figures.*figure} : std::nullopt;
}

std::string_view method_of(const DiskShares& disk) {
  return disk.method == DiskShares::Method::trace ? "trace" : "estimate";
}

JobPlace place_of(const TopReport& report, const std::string& job) {
  return report.places.contains(job) ? report.places.at(job) : JobPlace{};
}

struct TopRow {
  std::string name;
  std::string user;
  std::optional<double> busy_percent;
  std::string requests;
  std::string mb;
  std::string cpus;
  std::string nodes;
  std::string remark;
};

// The disk's own row, its jobs, and the rest.
std::vector<TopRow> rows_of(const TopReport& report, const DiskShares& disk) {
  using collectors::DiskFigures;
  const auto count = [](std::optional<double> value) { return value ? formatted("{:.0f}", *value) : "-"; };
  const auto ids = [](const IdSet& set) { return set.empty() ? "-" : set.ranges(); };
  std::vector<TopRow> rows{{disk.name, "", figure_of(disk, &DiskFigures::busy_percent),
                            count(figure_of(disk, &DiskFigures::requests_per_second)),
                            one_decimal(figure_of(disk, &DiskFigures::mb_per_second), "-")}};
  for (const jobs::JobShare& job : disk.jobs) {
    const JobPlace place = place_of(report, job.job);
    rows.push_back({"  " + job.job, report.user_names.at(job.user), job.busy_percent,
                    count(job.requests_per_second), one_decimal(job.mb_per_second, "-"), ids(place.cpus),
                    ids(place.nodes)});
  }
  if (!report.only_job && (disk.other_busy_percent >= 0.05 || !disk.jobs.empty()))
    rows.push_back({.name = "  other",
                    .busy_percent = disk.other_busy_percent,
                    .remark = disk.other_process.empty() ? "" : "mostly " + disk.other_process});
  return rows;
}

// An automounter may keep hundreds of file systems mounted, so the idle ones share a line.
std::string nfs_table(const TopReport& report) {
  const auto count = [](std::optional<double> value) { return value ? formatted("{:.0f}", *value) : "-"; };
  TextTable table{"llrrrrl"};
  table.add({"NFS/JOB", "USER", "SHARE%", "OPS/S", "MB/S", "MS/OP", ""});
  std::size_t idle = 0;
  for (const jobs::NfsShares& shares : report.nfs) {
    const std::optional<collectors::NfsFigures>& figures = shares.file_system.figures;
    if (!figures) {
      table.add({shares.file_system.source, "", "", "-", "-", "-"});
    } else if (report.nfs.size() > kMostIdleShown && shares.jobs.empty() &&
               figures->await_ms + figures->operations_per_second == 0) {
      ++idle;
    } else {
      table.add({shares.file_system.source, "", "", count(figures->operations_per_second),
                 one_decimal(figures->mb_per_second, "-"), one_decimal(figures->await_ms, "-"),
                 figures->is_stalled ? "stalled" : ""});
    }
    for (const jobs::NfsJobShare& job : shares.jobs) {
      table.add({"  " + job.job, report.user_names.at(job.user), one_decimal(job.percent, "-"),
                 count(job.operations_per_second), one_decimal(job.mb_per_second, "-"),
                 one_decimal(job.await_ms, "-"),
                 job.blocked_threads > 0 ? formatted("{} blocked", job.blocked_threads) : ""});
    }
    if (!report.only_job && shares.other_percent >= 0.05)
      table.add({"  other", "", one_decimal(shares.other_percent, "-")});
  }
  if (report.nfs.empty()) return "";
  return "\n" + table.text() +
         (idle > 0 ? formatted("and {} with no operation\n", counted(idle, "file system")) : "");
}

std::vector<std::string> notes_of(const TopReport& report) {
  std::vector<std::string> notes;
  if (report.only_job && report.disks.empty() && report.nfs.empty())
    notes.push_back(formatted("No I/O of job {} was seen.", *report.only_job));
  if (!report.only_job && report.disks.empty())
    notes.emplace_back("No local disk counts here; elim.disk --explain says why.");
  for (const DiskShares& disk : report.disks) {
    for (const std::string& note : disk.notes) {
      const bool is_common = std::ranges::all_of(
          report.disks, [&](const DiskShares& each) { return contains(each.notes, note); });
      const std::string text = printable(is_common ? note : formatted("{}: {}", disk.name, note));
      if (!contains(notes, text)) notes.push_back(text);
    }
  }
  // All file systems have the same.
  if (!report.nfs.empty())
    std::ranges::transform(report.nfs.front().notes, std::back_inserter(notes), printable);
  return notes;
}

// Other characters may be wider than one column.
std::string cut_to(std::string_view text, std::size_t columns) {
  std::string plain = printable(text);
  std::ranges::replace_if(
      plain, [](char c) { return c < ' ' || c > '~'; }, '?');
  return plain.size() <= columns ? plain : plain.substr(0, columns - 1) + "+";
}

std::string bar(std::optional<double> percent, std::string_view colour) {
  const auto filled =
      static_cast<std::size_t>(std::lround(std::clamp(percent.value_or(0), 0.0, 100.0) * kBarColumns / 100));
  const std::string marks(filled, '#');
  return (colour.empty() ? marks : formatted("\x1b[{}m{}\x1b[m", colour, marks)) +
         std::string(kBarColumns - filled, percent ? '.' : ' ');
}

std::string screen_line(const TopRow& row, bool is_disk, bool has_colour) {
  const std::string_view colour = !has_colour ? "" : !is_disk ? "36" : row.busy_percent >= 80 ? "31" : "32";
  const std::string rest = !row.remark.empty()
                               ? cut_to(row.remark, 29)
                               : formatted("{:>6} {:>6} {:<9} {}", cut_to(row.requests, 6), cut_to(row.mb, 6),
                                           cut_to(row.cpus, 9), cut_to(row.nodes, 5));
  return formatted("{:<14} {:<8} {:>5} {} {}", cut_to(row.name, 14), cut_to(row.user, 8),
                   one_decimal(row.busy_percent, "-"), bar(row.busy_percent, colour), rest);
}

void add_wrapped(std::string_view text, std::vector<std::string>& lines) {
  lines.emplace_back();
  for (const std::string_view word : words(text)) {
    if (lines.back().size() + word.size() >= kScreenColumns) lines.emplace_back();
    lines.back() += (lines.back().empty() ? "" : " ") + cut_to(word, kScreenColumns - 1);
  }
}

}  // namespace

std::string top_json(const TopReport& report) {
  const auto ids = [](const IdSet& set) { return set.empty() ? Json() : Json(set.ids()); };
  const auto rounded = [](std::optional<double> value, double parts = 10) {
    return value ? Json(std::round(*value * parts) / parts) : Json();
  };
  Json disks = Json::array();
  for (const DiskShares& disk : report.disks) {
    Json jobs = Json::array();
    for (const jobs::JobShare& job : disk.jobs) {
      const JobPlace place = place_of(report, job.job);
      jobs.push_back({{"job", job.job},
                      {"user", report.user_names.at(job.user)},
                      {"busy", rounded(job.busy_percent)},
                      {"iops", rounded(job.requests_per_second)},
                      {"mbps", rounded(job.mb_per_second, 100)},
                      {"cpus", ids(place.cpus)},
                      {"nodes", ids(place.nodes)}});
    }
    disks.push_back({{"name", disk.name},
                     {"busy", rounded(figure_of(disk, &collectors::DiskFigures::busy_percent))},
                     {"other", rounded(disk.other_busy_percent)},
                     {"method", method_of(disk)},
                     {"jobs", jobs},
                     {"other_process", or_null(disk.other_process)},
                     {"notes", disk.notes}});
  }
  Json nfs = Json::array();
  for (const jobs::NfsShares& shares : report.nfs) {
    Json jobs = Json::array();
    for (const jobs::NfsJobShare& job : shares.jobs) {
      jobs.push_back({{"job", job.job},
                      {"user", report.user_names.at(job.user)},
                      {"share", rounded(job.percent)},
                      {"ops", rounded(job.operations_per_second)},
                      {"mbps", rounded(job.mb_per_second, 100)},
                      {"await", rounded(job.await_ms, 100)},
                      {"blocked", job.blocked_threads}});
    }
    const auto& figures = shares.file_system.figures;
    nfs.push_back({{"name", shares.file_system.source},
                   {"mount", shares.file_system.point},
                   {"ops", figures ? rounded(figures->operations_per_second) : Json()},
                   {"mbps", figures ? rounded(figures->mb_per_second, 100) : Json()},
                   {"await", figures ? rounded(figures->await_ms, 100) : Json()},
                   {"stalled", figures ? Json(figures->is_stalled) : Json()},
                   {"method", shares.is_traced ? "trace" : "blocked"},
                   {"other", rounded(shares.other_percent)},
                   {"jobs", jobs},
                   {"notes", shares.notes}});
  }
  return json_text({{"disks", disks}, {"nfs", nfs}}) + "\n";
}

std::string top_tables(const TopReport& report) {
  TextTable table{"llrrrlll"};
  table.add({"DISK/JOB", "USER", "BUSY%", "REQ/S", "MB/S", "CPUS", "NODES", ""});
  for (const DiskShares& disk : report.disks) {
    for (const TopRow& row : rows_of(report, disk))
      table.add({row.name, row.user, one_decimal(row.busy_percent, "-"), row.requests, row.mb, row.cpus,
                 row.nodes, row.remark});
  }
  std::string text = table.text() + nfs_table(report);
  for (const std::string& note : notes_of(report)) text += note + "\n";
  return text;
}

std::string top_screen(const TopReport& report, std::size_t rows, bool has_colour) {
  std::vector<std::string> foot{""};
  for (const std::string& note : notes_of(report)) add_wrapped(note, foot);
  foot.emplace_back("Press q to leave.");
  std::vector<const DiskShares*> disks;
  for (const DiskShares& disk : report.disks) disks.push_back(&disk);
  std::ranges::stable_sort(disks, std::greater{}, [](const DiskShares* disk) {
    return disk->jobs.size() + (disk->other_busy_percent >= 1 ? 1 : 0) > 0;
  });
  std::vector<std::string> lines{formatted("{:<14} {:<8} {:>5} {:<20} {:>6} {:>6} {:<9} {}", "DISK/JOB",
                                           "USER", "BUSY%", "", "REQ/S", "MB/S", "CPUS", "NODES")};
  for (const DiskShares* disk : disks) {
    bool is_disk = true;
    for (const TopRow& row : rows_of(report, *disk))
      lines.push_back(screen_line(row, std::exchange(is_disk, false), has_colour));
  }
  const std::string nfs = nfs_table(report);
  for (const std::string_view line : split(nfs, '\n')) lines.push_back(cut_to(line, kScreenColumns - 1));
  if (const std::size_t room = std::max(rows, foot.size() + 4) - foot.size() - 1; lines.size() > room) {
    lines[room - 1] = formatted("... and {} more rows", lines.size() - room + 1);
    lines.resize(room);
  }
  return join(lines, "\n") + "\n" + join(foot, "\n") + "\n";
}

}  // namespace nodeward::cli
