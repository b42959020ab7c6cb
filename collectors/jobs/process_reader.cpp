#include "collectors/jobs/process_reader.hpp"

#include <array>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"

namespace nodeward::jobs {
namespace {

using Reading = ProcessReader::Reading;

constexpr char kLineBreakInAnswer = '\1';

std::optional<ProcessCounts> parse_counts(std::string_view text) {
  if (text.empty()) return std::nullopt;
  ProcessCounts counts;
  for (std::string_view line : split(text, '\n')) {
    const std::string_view key = take_until(line, ':');
    const auto value = static_cast<double>(parse_integer<std::uint64_t>(trim(line)).value_or(0));
    if (key == "read_bytes") counts.read_bytes += value;
    if (key == "write_bytes") counts.written_bytes += value;
    if (key == "cancelled_write_bytes") counts.written_bytes -= value;
    if (key == "syscr" || key == "syscw") counts.calls += value;
    if (key == "rchar" || key == "wchar") counts.bytes_in_calls += value;
  }
  return counts;
}

Reading reading_of(collectors::Prober::Outcome outcome) {
  if (!outcome.answer) return {outcome.stuck_since ? Reading::Status::stuck : Reading::Status::failed};
  std::ranges::replace(*outcome.answer, kLineBreakInAnswer, '\n');
  std::string_view rest = *outcome.answer;
  std::optional<collectors::ProcessStat> stat = collectors::parse_process_stat(take_until(rest, '\0'));
  if (!stat) return {Reading::Status::gone};
  Reading reading{Reading::Status::read, std::move(*stat), parse_counts(take_until(rest, '\0'))};
  std::string_view users = take_until(rest, '\0');
  reading.user = parse_integer<uid_t>(take_word(users));
  reading.cgroups = take_until(rest, '\0');
  reading.threads = decode_threads(rest);
  return reading;
}

}  // namespace

void ProcessCounts::add(const ProcessCounts& other, double factor) {
  read_bytes += factor * other.read_bytes;
  written_bytes += factor * other.written_bytes;
  calls += factor * other.calls;
  bytes_in_calls += factor * other.bytes_in_calls;
}

std::vector<Reading> ProcessReader::read(std::span<const Request> requests) {
  if (requests.empty()) return {};
  std::vector<collectors::Question> questions;
  for (const Request& each : requests) {
    questions.push_back(
        {formatted("{}/proc/{}", root_, each.pid),
         formatted("{} {} {} {}", each.pid, each.start_ticks ? std::to_string(*each.start_ticks) : "new",
                   static_cast<char>(each.threads), encode_threads(each.earlier_threads))});
  }
  if (!prober_)
    prober_.emplace(kSlowRead, collectors::Prober::Child::stays,
                    [this](std::string_view question) { return answer(question); });
  prober_->set_questions(std::move(questions));
  std::vector<Reading> readings;
  readings.reserve(requests.size());
  for (collectors::Prober::Outcome& outcome : prober_->run_pass())
    readings.push_back(reading_of(std::move(outcome)));
  // That ends the children that are stuck, if they can be ended.
  if (std::ranges::count(readings, Reading::Status::stuck, &Reading::status) > 0) dismiss();
  return readings;
}

// Runs in the child. The answer is stat, io, the user, cgroup and the threads, with NULs between; empty if it
// has gone.
std::string ProcessReader::answer(std::string_view question) const {
  const std::string directory = formatted("{}/proc/{}/", root_, take_word(question));
  const auto start_ticks = parse_integer<std::uint64_t>(take_word(question));
  const auto threads = static_cast<Threads>(take_word(question).front());
  std::array<std::string, 5> parts{read_attribute(directory + "stat")};
  const auto stat = collectors::parse_process_stat(parts[0]);
  if (!stat) return "";
  if (!stat->is_kernel_thread) {
    const bool is_new = stat->start_ticks != start_ticks;
    parts[1] = read_attribute(directory + "io");
    if (is_new) {
      // The owner of the directory will not do: it is root for a process that has changed its user.
      parts[2] = collectors::field_of(read_attribute(directory + "status"), "Uid");
      parts[3] = read_attribute(directory + "cgroup");
    }
    if (threads == Threads::always || (threads == Threads::if_new && is_new))
      parts[4] = encode_threads(read_threads(root_, *stat, decode_threads(take_word(question)), mounts_));
  }
  std::string answer = join(parts, std::string_view{"\0", 1});
  std::ranges::replace(answer, '\n', kLineBreakInAnswer);
  return answer;
}

}  // namespace nodeward::jobs
