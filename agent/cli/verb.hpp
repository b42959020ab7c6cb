// The verbs of `nodeward`.
#pragma once

#include <string>
#include <string_view>

#include "agent/base/environment.hpp"
#include "agent/base/fd.hpp"
#include "agent/base/options.hpp"

namespace nodeward::cli {

inline constexpr int kYes = 0;
inline constexpr int kNo = 1;  // the answer is no, or the work failed
inline constexpr int kBadInput = 2;

struct Answer {
  std::string text;
  int status = kYes;
};

// For a verb whose errors mean bad input: the input was good, and the work failed.
inline Answer answer_no(const Error& error) {
  complain("nodeward", error.message);
  return {.status = kNo};
}

inline void warn_user(std::string_view message) { complain("nodeward", formatted("warning: {}", message)); }

struct Verb {
  std::string_view summary;
  Command command;  // its name is "nodeward VERB"
  Result<Answer> (*run)(const Arguments&, const Environment&);
  int status_on_error = kNo;
  bool takes_operands = false;
  std::span<const Verb* const> verbs;  // its own, in place of `run`
};

extern const Verb kAudit;
extern const Verb kCapture;
extern const Verb kCheck;
extern const Verb kDoctor;
extern const Verb kElimCheck;
extern const Verb kHealth;
extern const Verb kSlurmUpdate;
extern const Verb kSetup;
extern const Verb kPlace;
extern const Verb kKeygen;
extern const Verb kProfile;
extern const Verb kSnapshot;
extern const Verb kEsub;
extern const Verb kMaintain;
extern const Verb kTop;
extern const Verb kTopology;
extern const Verb kWhy;

}  // namespace nodeward::cli
