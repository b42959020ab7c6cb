#include "agent/ops/doctor/doctor.hpp"

#include <array>

#include "agent/base/files.hpp"
#include "agent/base/json.hpp"
#include "agent/base/text.hpp"
#include "agent/cli/site_options.hpp"
#include "agent/cli/verb.hpp"

namespace nodeward::cli {
namespace {

using Level = doctor::Diagnosis::Level;

constexpr auto kDoctorOptions = std::to_array<Option>({
    {"quiet", 'q', "", "leave out what is well, so that a sound node prints nothing"},
    {"json", 0, "", "print JSON"},
    {"root", 0, "DIR", "take the disks, the ledger and the cgroups from below DIR"},
    kConfOption,
    kServerDirOption,
    kLsfKindOption,
    {"cluster", 0, "[NAME]",
     "alone: check every host instead. NAME chooses among clusters that share lsf.shared"},
});

std::string_view word_for(Level level) {
  return level == Level::ok ? "ok" : level == Level::doubt ? "doubt" : "fault";
}

std::string diagnoses_as_text(const doctor::Diagnoses& diagnoses) {
  std::string text;
  for (const auto& [subject, level, finding, remedy, hosts] : diagnoses) {
    text += formatted("{:<6} {:<11} {}\n", word_for(level), subject, printable(finding));
    if (!remedy.empty()) text += formatted("{:<18} mend: {}\n", "", printable(remedy));
  }
  return text;
}

std::string diagnoses_as_json(const doctor::Diagnoses& diagnoses) {
  Json checks = Json::array();
  for (const auto& [subject, level, finding, remedy, hosts] : diagnoses)
    checks.push_back({{"subject", subject},
                      {"level", word_for(level)},
                      {"finding", finding},
                      {"mend", or_null(remedy)},
                      {"hosts", hosts}});
  // One line, so that many nodes' can be put together.
  return json_text({{"host", this_host_name()}, {"checks", checks}}) + "\n";
}

Result<Answer> doctor(const Arguments& arguments, const Environment& environment) {
  for (const std::string_view option : {"conf", "root"}) {
    if (const auto directory = arguments.last(option); directory && !exists(*directory + "/."))
      return fail_errno("--{} {}", option, printable(*directory));
  }
  if (arguments.last("cluster") == "" &&
      (arguments.has("conf") || arguments.has("root") || arguments.has("serverdir")))
    return fail("--cluster asks the running scheduler, so it does not go with --conf, --root or --serverdir");
  doctor::Diagnoses diagnoses =
      arguments.last("cluster") == ""
          ? NW_TRY(doctor::examine_cluster(arguments.last("scheduler"), environment))
          : doctor::examine(NW_TRY(read_hints(arguments)), environment, arguments.last("root").value_or(""));
  if (arguments.has("quiet"))
    std::erase_if(diagnoses, [](const auto& each) { return each.level == Level::ok; });
  const bool has_fault = std::ranges::count(diagnoses, Level::fault, &doctor::Diagnosis::level) > 0;
  return Answer{arguments.has("json") ? diagnoses_as_json(diagnoses) : diagnoses_as_text(diagnoses),
                has_fault ? kNo : kYes};
}

}  // namespace

constexpr Verb kDoctor{
    .summary = "check this node, and say how to mend what is wrong",
    .command =
        {.name = "nodeward doctor",
         .introduction =
             "Usage: nodeward doctor [OPTION]...\n"
             "Checks nodeward.conf, the ELIM and its indices in LSF, the disks, memory policies, the core\n"
             "ledger, cgroups, the dispatcher and any rollout. It changes nothing.\n"
             "With --cluster it groups the hosts that are sick, silent or stale, or run other settings or "
             "releases.",
         .options = kDoctorOptions,
         .closing = "Exit status: 0 if there are at most doubts, 1 for a fault, 2 for bad usage."},
    .run = doctor,
    .status_on_error = kBadInput};

}  // namespace nodeward::cli
