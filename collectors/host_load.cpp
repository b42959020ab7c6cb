#include "collectors/host_load.hpp"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <utmp.h>

#include <cmath>
#include <set>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "collectors/load_average.hpp"
#include "collectors/meminfo.hpp"
#include "collectors/uptime.hpp"

namespace nodeward::collectors {
namespace {

// The number after `key` at the start of a line.
std::optional<double> number_after(std::string_view text, std::string_view key) {
  for (std::string_view line : split(text, '\n')) {
    if (take_word(line) == key) return parse_number(take_word(line));
  }
  return std::nullopt;
}

std::optional<double> sum_of(std::string_view text, std::string_view one, std::string_view other) {
  const auto a = number_after(text, one);
  const auto b = number_after(text, other);
  return a && b ? std::optional{*a + *b} : std::nullopt;
}

}  // namespace

void HostLoad::collect(const Sample& sample) {
  earlier_ = std::exchange(indices_, {});
  sizes_.clear();
  read_run_queue(sample);
  read_cpu_time(sample);
  read_paging(sample);
  read_space(sample);
  read_logins(sample);
}

void HostLoad::smooth(std::string_view index, double value, const Sample& sample, double window_seconds) {
  const auto before = earlier_.find(index);
  const bool has_past = before != earlier_.end() && sample.elapsed;
  const double kept = has_past ? std::exp(-to_seconds(*sample.elapsed) / window_seconds) : 0;
  indices_[index] = value + kept * ((has_past ? before->second : 0) - value);
}

std::optional<double> HostLoad::increase(std::string_view counter, std::optional<double> value) {
  const auto before = counters_.extract(counter);
  if (value) counters_[counter] = *value;
  return value && before && *value >= before.mapped() ? std::optional{*value - before.mapped()}
                                                      : std::nullopt;
}

void HostLoad::read_run_queue(const Sample& sample) {
  const auto load = read_load_average(sample.root);
  if (!load) return;
  indices_["r1m"] = load->minute;
  indices_["r15m"] = load->quarter_hour;
  earlier_.emplace("r15s", load->minute);
  smooth("r15s", sample.elapsed ? std::max(0.0, load->runnable - 1) : load->minute, sample, 15);  // one is us
}

void HostLoad::read_cpu_time(const Sample& sample) {
  constexpr std::size_t kIdle = 4, kIoWait = 5, kSteal = 8;  // the guest columns repeat user and nice
  const std::string text = read_file(sample.root + "/proc/stat").value_or("");
  const std::vector<std::string_view> fields = words(std::string_view{text}.substr(0, text.find('\n')));
  if (fields.size() <= kSteal) return;
  double all = 0;
  double busy = 0;
  for (std::size_t at = 1; at <= kSteal; ++at) {
    const double ticks = parse_number(fields[at]).value_or(0);
    all += ticks;
    busy += at == kIdle || at == kIoWait ? 0 : ticks;
  }
  const auto more = increase("all", all);
  const auto more_busy = increase("busy", busy);
  if (more > 0 && more_busy) smooth("ut", std::min(1.0, *more_busy / more.value_or(1)), sample, 60);
}

void HostLoad::read_paging(const Sample& sample) {
  const std::string text = read_file(sample.root + "/proc/vmstat").value_or("");
  // Despite their names, pgpgin and pgpgout count KiB of block I/O.
  for (const auto& [index, total] :
       {std::pair{"pg", sum_of(text, "pswpin", "pswpout")}, {"io", sum_of(text, "pgpgin", "pgpgout")}}) {
    if (const auto more = increase(index, total); more && sample.elapsed)
      smooth(index, *more / to_seconds(*sample.elapsed), sample, 60);
  }
}

void HostLoad::read_space(const Sample& sample) {
  const std::string text = read_file(sample.root + "/proc/meminfo").value_or("");
  const auto set_mb = [&](Figures& figures, std::string_view name, std::string_view key) {
    if (const auto mb = meminfo_mb(text, key)) figures[name] = *mb;
  };
  set_mb(indices_, "mem", "MemAvailable");
  set_mb(indices_, "swp", "SwapFree");
  set_mb(sizes_, "maxmem", "MemTotal");
  set_mb(sizes_, "maxswp", "SwapTotal");
  if (struct statvfs space{}; ::statvfs((sample.root + "/tmp").c_str(), &space) == 0) {
    const double block_mb = static_cast<double>(space.f_frsize) / kBytesPerMb;
    indices_["tmp"] = static_cast<double>(space.f_bavail) * block_mb;
    sizes_["maxtmp"] = static_cast<double>(space.f_blocks) * block_mb;
  }
}

// With nobody logged in, the host has been idle since it booted.
void HostLoad::read_logins(const Sample& sample) {
  std::optional<double> idle_seconds = parse_uptime_seconds(read_attribute(sample.root + "/proc/uptime"));
  const Result<std::string> records = read_file(sample.root + "/run/utmp");
  if (!records && records.error().code != ENOENT) return;
  std::set<std::string> users;
  for (std::size_t at = 0; records && at + sizeof(utmp) <= records->size(); at += sizeof(utmp)) {
    utmp record{};
    std::memcpy(&record, &(*records)[at], sizeof record);
    if (record.ut_type != USER_PROCESS) continue;
    users.emplace(record.ut_user, ::strnlen(record.ut_user, sizeof record.ut_user));
    const std::string terminal{record.ut_line, ::strnlen(record.ut_line, sizeof record.ut_line)};
    if (struct stat status{};
        idle_seconds && ::stat(formatted("{}/dev/{}", sample.root, terminal).c_str(), &status) == 0)
      idle_seconds = std::clamp(std::difftime(std::time(nullptr), status.st_atime), 0.0, *idle_seconds);
  }
  indices_["ls"] = static_cast<double>(users.size());
  if (idle_seconds) indices_["it"] = std::floor(*idle_seconds / 60);
}

}  // namespace nodeward::collectors
