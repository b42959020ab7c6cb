// The one way to make a call that can hang. A read of /sys or a call on a mount may never return, and its
// process may be impossible to kill.
//
// One child process runs all the probes, and stays for the next pass. If it is slow, it keeps only the probe
// that it is in, and new processes share the rest. So many hangs are found together, and none hides another
// probe. A probe is not run again while its process is stuck, even by a later run of the program.
#pragma once

#include <list>

#include "collectors/probe_notes.hpp"
#include "collectors/probe_process.hpp"

namespace nodeward::collectors {

struct Probe {
  std::string key;                   // names what it touches
  std::function<std::string()> run;  // in the child. The answer has no line break.
};

// For probes that differ only in a text. The child that has answered some can answer others.
struct Question {
  std::string key;
  std::string text;  // one line, and not an empty one
};

class Prober {
 public:
  struct Outcome {
    std::optional<std::string> answer;  // the latest
    TimePoint asked;                    // what start_pass() was given, for that answer
    std::optional<TimePoint> stuck_since;
    std::string failure;  // why the last pass could not run it
  };

  enum class Child : bool { exits, stays };

  // A process is slow if its pass takes longer than `slow`. Only set_questions() needs `answer`.
  Prober(Duration slow, Child child, ProbeProcess::Answer answer = {})
      : slow_(slow), child_(child), answer_(std::move(answer)) {}
  Prober(const Prober&) = delete;
  Prober& operator=(const Prober&) = delete;
  ~Prober();

  // These three are only for the time between passes. A probe keeps the outcome of one with the same key.
  void set_probes(std::vector<Probe> probes);
  void set_questions(std::vector<Question> questions);
  void start_pass(TimePoint stamp);
  // Takes in the answers. Waits at most `wait` for the pass to end.
  void follow(Duration wait);
  // A whole pass, in which each probe gets about twice `slow` to end. One that has not ended has no answer.
  // The probes are then forgotten.
  std::vector<Outcome> run_pass();

  // A pass is over when each probe has answered, has failed or is stuck.
  [[nodiscard]] bool is_passing() const { return !running_.empty(); }
  [[nodiscard]] const Outcome& outcome(std::size_t index) const { return slots_[index].outcome; }

 private:
  using Indexes = std::vector<std::size_t>;

  struct Slot {
    Question question;
    Outcome outcome;
    std::string earlier_process;  // "PID START" of the process in which another run is stuck
  };
  struct Worker {
    std::unique_ptr<ProbeProcess> process;
    Indexes indexes;
    TimePoint began;
    bool stays = false;
  };
  struct Stuck {
    std::unique_ptr<ProbeProcess> process;
    std::size_t position;
    TimePoint since;
    TimePoint asked;
  };

  [[nodiscard]] std::string questions_at(const Indexes& indexes) const;
  void start_worker(Indexes indexes, const std::string& questions, bool stays);
  void settle(Worker& worker);
  void share_out(const Indexes& indexes);
  void follow_stuck();
  void look_for_earlier_process(Slot& slot) const;
  void dismiss(std::unique_ptr<ProbeProcess> process);

  Duration slow_;
  Child child_;
  ProbeProcess::Answer answer_;
  ProbeNotes notes_;
  std::vector<Slot> slots_;
  TimePoint stamp_;
  std::list<Worker> running_;
  std::unique_ptr<ProbeProcess> resident_;
  std::map<std::string, Stuck> stuck_;                    // by key
  std::vector<std::unique_ptr<ProbeProcess>> dismissed_;  // until they have exited
};

// One Prober::run_pass().
std::vector<Prober::Outcome> probe_once(std::vector<Probe> probes, Duration slow);

}  // namespace nodeward::collectors
