// The table of health checks. A new check is one file that defines its Check, and its name in kChecks.
#pragma once

#include <array>
#include <functional>

#include "collectors/health/inspection.hpp"
#include "collectors/health/rule.hpp"

namespace nodeward::health {

// A part of a check that can hang by itself.
struct Step {
  std::string item;
  std::function<void(Inspection&)> run;
  // False where it may wait for a server that the site has not asked us to watch.
  bool is_fault_to_hang = true;
  std::string mount_id;  // of the mount that it touches
  std::string device;    // while this block device completes requests, the step is slow and not hung
};

// A row that describes the node as it is now.
struct Suggestion {
  std::string item;
  std::string expected;
  bool is_shared = false;  // with other hosts, so one fault would close them all
};
using Suggestions = std::vector<Suggestion>;

struct Check {
  enum class Item { none, pattern, path, command };

  std::string_view name;
  Item item;
  std::string_view expectations;  // the kinds of words that EXPECT may have, as in expectations.cpp
  // A check has one of these two. Neither is given the rules that say `ignore`. `plan` runs in the parent
  // process, so it must touch nothing that can hang.
  void (*run)(Inspection&, const Rules&) = nullptr;
  std::vector<Step> (*plan)(Inspection&, const Rules&) = nullptr;
  // Rewrites a row to what was meant, or refuses one that no host could pass.
  Result<> (*understand)(Rule&) = nullptr;
  Suggestions (*suggest)(Inspection&) = nullptr;
};

extern const Check kArrayCheck, kCpuCheck, kDiskCheck, kEccCheck, kFileCheck, kGpuCheck, kInfinibandCheck,
    kInterfaceCheck, kMemoryCheck, kMountCheck, kNfsCheck, kProcessCheck, kProgramCheck;

// Those that are most likely to be slow come last.
inline constexpr std::array kChecks{&kDiskCheck,    &kArrayCheck, &kMemoryCheck,     &kCpuCheck,
                                    &kGpuCheck,     &kEccCheck,   &kInfinibandCheck, &kInterfaceCheck,
                                    &kProcessCheck, &kNfsCheck,   &kMountCheck,      &kFileCheck,
                                    &kProgramCheck};

}  // namespace nodeward::health
