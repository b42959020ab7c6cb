#include "collectors/prober.hpp"

#include <thread>

#include "agent/base/text.hpp"
#include "collectors/processes.hpp"

namespace nodeward::collectors {
namespace {

constexpr std::size_t kMaxNewWorkers = 32;
// Bytes of questions. Beside a larger pass a fork costs little, and its child would keep much memory.
constexpr std::size_t kMostForAResident = std::size_t{64} * 1024;
constexpr Duration kWaitForExit = std::chrono::milliseconds{100};

// Names one process for good. Empty once it has ended.
std::string identity_of(std::string_view pid) {
  const auto process = process_stat(pid);
  return process && !process->has_ended ? formatted("{} {}", process->pid, process->start_ticks) : "";
}

}  // namespace

// One that cannot be killed is left behind, with its note.
Prober::~Prober() {
  dismiss(std::move(resident_));
  for (Worker& worker : running_) dismiss(std::move(worker.process));
  for (auto& [key, stuck] : stuck_) stuck.process->ask_to_exit();
  const TimePoint limit = Clock::now() + kWaitForExit;
  for (const auto& process : dismissed_) process->await_exit(limit);
  for (auto& [key, stuck] : stuck_) {
    stuck.process->await_exit(limit);
    if (stuck.process->has_exited()) notes_.remove(key);
  }
}

void Prober::set_probes(std::vector<Probe> probes) {
  dismiss(std::move(resident_));
  std::vector<Question> questions;
  for (Probe& probe : probes) questions.push_back({std::move(probe.key), std::to_string(questions.size())});
  answer_ = [probes = std::move(probes)](std::string_view index) {
    return probes[parse_integer<std::size_t>(index).value_or(0)].run();
  };
  set_questions(std::move(questions));
}

void Prober::set_questions(std::vector<Question> questions) {
  std::map<std::string, Outcome> known;
  for (Slot& slot : slots_) known[slot.question.key] = std::move(slot.outcome);
  slots_.clear();
  const bool has_notes = notes_.has_any();
  for (Question& question : questions) {
    Outcome outcome = known[question.key];
    Slot& slot = slots_.emplace_back(Slot{std::move(question), std::move(outcome)});
    const auto stuck = stuck_.find(slot.question.key);
    slot.outcome.stuck_since = stuck != stuck_.end() ? std::optional{stuck->second.since} : std::nullopt;
    if (has_notes && stuck == stuck_.end()) look_for_earlier_process(slot);
  }
}

void Prober::look_for_earlier_process(Slot& slot) const {
  const auto note = notes_.read(slot.question.key);
  std::string_view text = note ? std::string_view{note->text} : "";
  const bool is_stuck = note && identity_of(take_until(text, ' ')) == note->text && !note->text.empty();
  slot.earlier_process = is_stuck ? note->text : "";
  slot.outcome.stuck_since = is_stuck ? std::optional{note->written} : std::nullopt;
  if (note && !is_stuck) notes_.remove(slot.question.key);
}

void Prober::start_pass(TimePoint stamp) {
  follow_stuck();
  stamp_ = stamp;
  Indexes due;
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    if (!slots_[index].earlier_process.empty()) look_for_earlier_process(slots_[index]);
    if (!slots_[index].outcome.stuck_since) due.push_back(index);
  }
  if (due.empty()) return;
  const std::string questions = questions_at(due);
  const bool stays = child_ == Child::stays && questions.size() <= kMostForAResident;
  if (resident_ && stays && resident_->start_pass(questions))
    return running_.push_back({std::move(resident_), std::move(due), Clock::now(), stays});
  dismiss(std::move(resident_));
  start_worker(std::move(due), questions, stays);
}

std::string Prober::questions_at(const Indexes& indexes) const {
  std::string lines;
  for (const std::size_t index : indexes) lines.append(slots_[index].question.text).append("\n");
  return lines;
}

void Prober::start_worker(Indexes indexes, const std::string& questions, bool stays) {
  auto process = ProbeProcess::start(questions, answer_);
  if (process) return running_.push_back({std::move(*process), std::move(indexes), Clock::now(), stays});
  for (const std::size_t index : indexes) slots_[index].outcome.failure = process.error().message;
}

void Prober::follow(Duration wait) {
  const TimePoint limit = Clock::now() + wait;
  // settle() may add workers at the end.
  for (auto worker = running_.begin(); worker != running_.end();) {
    ProbeProcess& process = *worker->process;
    process.read(std::min(limit, worker->began + slow_));
    if (process.is_passing() && !process.has_exited() && Clock::now() < worker->began + slow_) {
      ++worker;
      continue;
    }
    settle(*worker);
    worker = running_.erase(worker);
  }
  follow_stuck();
  for (const auto& process : dismissed_) process->await_exit(TimePoint{});
  std::erase_if(dismissed_, [](const auto& process) { return process->has_exited(); });
}

// For a worker that has finished, has died or is slow.
void Prober::settle(Worker& worker) {
  ProbeProcess& process = *worker.process;
  const Indexes& indexes = worker.indexes;
  const bool has_finished = !process.is_passing();
  const std::size_t ended = has_finished ? indexes.size() : process.stop_after_this_probe();
  for (std::size_t position = 0; position < ended; ++position)
    slots_[indexes[position]].outcome = {process.take_answer(position), stamp_};
  if (has_finished && worker.stays) {
    resident_ = std::move(worker.process);
    return;
  }
  if (ended == indexes.size()) return dismiss(std::move(worker.process));

  Slot& slot = slots_[indexes[ended]];
  const TimePoint now = Clock::now();
  slot.outcome.stuck_since = now;
  if (!process.has_exited())
    notes_.write(slot.question.key, {now, identity_of(std::to_string(process.pid()))});
  stuck_[slot.question.key] = {std::move(worker.process), ended, now, stamp_};
  share_out({indexes.begin() + static_cast<std::ptrdiff_t>(ended) + 1, indexes.end()});
}

void Prober::share_out(const Indexes& indexes) {
  std::vector<Indexes> shares(std::min(indexes.size(), kMaxNewWorkers));
  for (std::size_t i = 0; i < indexes.size(); ++i) shares[i % shares.size()].push_back(indexes[i]);
  for (const Indexes& share : shares) start_worker(share, questions_at(share), false);
}

void Prober::follow_stuck() {
  for (auto entry = stuck_.begin(); entry != stuck_.end();) {
    auto& [key, stuck] = *entry;
    stuck.process->read(TimePoint{});
    if (stuck.process->is_passing() && !stuck.process->has_exited()) {
      ++entry;
      continue;
    }
    const auto slot = std::ranges::find(
        slots_, key, [](const Slot& each) -> const std::string& { return each.question.key; });
    if (slot != slots_.end()) {
      slot->outcome = stuck.process->is_passing()
                          ? Outcome{.failure = "its process died"}
                          : Outcome{stuck.process->take_answer(stuck.position), stuck.asked};
    }
    notes_.remove(key);
    dismiss(std::move(stuck.process));
    entry = stuck_.erase(entry);
  }
}

void Prober::dismiss(std::unique_ptr<ProbeProcess> process) {
  if (!process) return;
  process->ask_to_exit();
  if (!process->is_passing()) process->await_exit(Clock::now() + kWaitForExit / 10);
  if (!process->has_exited()) dismissed_.push_back(std::move(process));
}

std::vector<Prober::Outcome> Prober::run_pass() {
  const TimePoint start = Clock::now();
  start_pass(start);
  // To wake up for each answer would cost more than a short probe does.
  const auto pause_and_follow = [&] {
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
    follow({});
  };
  while (is_passing()) pause_and_follow();
  // On a busy node, a probe that seems stuck may only be waiting for a CPU.
  const TimePoint limit = Clock::now() + slow_;
  std::vector<Outcome> outcomes;
  for (Slot& slot : slots_) {
    while (slot.outcome.stuck_since >= start && Clock::now() < limit) pause_and_follow();
    outcomes.push_back(std::move(slot.outcome));
  }
  slots_ = std::vector<Slot>{};
  return outcomes;
}

std::vector<Prober::Outcome> probe_once(std::vector<Probe> probes, Duration slow) {
  if (probes.empty()) return {};
  Prober prober{slow, Prober::Child::exits};
  prober.set_probes(std::move(probes));
  return prober.run_pass();
}

}  // namespace nodeward::collectors
