// nodeward's part of a queue's JOB_STARTER. Pure.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/lsf/syntax/document.hpp"

namespace nodeward::site {

// LSF joins the starter and the job's command as text, and a shell reads the result. This text is a whole
// command of its own, so the job's command keeps its meaning; and it does nothing where `script` is missing.
//
// A shell cannot tell a script where that script lies. One from a tarball must be told, to find
// nodeward-bind.
enum class TellsPlace : bool { no, yes };
std::string starter_text(std::string_view script, TellsPlace tells = TellsPlace::no);

struct OurStarter {
  enum class Form {
    current,
    misplaced,  // the current text, but as the arguments of the site's program; that is a syntax error
    sourced,    // ". starter.sh;" ends the job's shell on a host that lacks the file
    wrapper     // "nodeward-bind --on-full unbound --" takes `cd` or `A=1` for a program
  };

  Form form;
  std::string script;  // where starter.sh is, or would be in the same installation
  std::string before;  // the site's own parts of the value
  std::string after;

  [[nodiscard]] std::string without_ours() const;
  // Ours stays where it is if whole commands come before it, and otherwise goes first.
  [[nodiscard]] std::string with_ours(std::string_view text) const;
};

// Empty unless the value holds one of the forms that `nodeward setup` writes or has written.
std::optional<OurStarter> find_our_starter(std::string_view value);

struct QueueStarter {
  std::string queue;
  const syntax::Section* section;
  const syntax::Line* line;  // null where the queue has no JOB_STARTER
  std::string value;

  // By any form, those written by hand too.
  [[nodiscard]] bool names_nodeward() const { return value.find("nodeward") != std::string::npos; }
};

// One for each queue. They point into `queues`.
std::vector<QueueStarter> list_starters(const syntax::Document& queues);

}  // namespace nodeward::site
