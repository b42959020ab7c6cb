// badmin and lsadmin.
#include <array>

#include "agent/base/text.hpp"
#include "agent/batch/lsf_commands/layout.hpp"
#include "agent/batch/lsf_commands/load_text.hpp"
#include "agent/batch/net/client.hpp"
#include "agent/batch/net/client_files.hpp"

namespace nodeward::lsf_commands {
namespace {

constexpr Flag kNeverAsksFlag{"f", "", "accepted: nothing is ever asked"};
constexpr Flag kVerboseFlag{"v", "", "accepted: warnings are always shown"};
constexpr auto kBadminFlags = std::to_array<Flag>({
    {"C", "TEXT", "a comment, for bhosts -l and the history"},
    {"i", "ID", "hclose, hopen: a lock; a host opens when every one is lifted (-i all lifts all)"},
    kNeverAsksFlag,
    kVerboseFlag,
});
constexpr auto kLsadminFlags = std::to_array<Flag>({kNeverAsksFlag, kVerboseFlag});

std::string names_of(const Arguments& arguments) {
  return join(std::span{arguments.operands}.subspan(1), " ");
}

Result<Output> set_gate(const Arguments& arguments, const Environment& environment) {
  const std::string& verb = arguments.operands.front();
  const protocol::SetGate request{.is_queue = verb.starts_with('q'),
                                  .names = names_of(arguments),
                                  .closes = verb.ends_with("close"),
                                  .comment = arguments.last("C").value_or(""),
                                  .lock = arguments.last("i").value_or("")};
  if (request.is_queue && arguments.has("i")) return fail("-i is for hosts");
  // An empty variable in a script must not come to mean this host, or a plain close.
  if ((arguments.operands.size() > 1 && trim(request.names).empty()) ||
      (arguments.has("i") && request.lock.empty()))
    return fail("An empty name was given");
  return output_of(NW_TRY(net::ask<protocol::Outcomes>(environment, request)));
}

Result<Output> gate_history(const Arguments& arguments, const Environment& environment) {
  const protocol::ListGateEvents request{arguments.operands.front() == "qhist", names_of(arguments)};
  Output output;
  for (const auto& [is_queue, name, closes, close] :
       NW_TRY(net::ask<protocol::GateEvents>(environment, request)).events) {
    const std::string text = formatted("{} <{}> {} by administrator <{}>{}.{}", is_queue ? "Queue" : "Host",
                                       name, closes ? "closed" : "opened", close.user,
                                       close.lock.empty() ? "" : formatted(" with lock <{}>", close.lock),
                                       close.comment.empty() ? "" : formatted(" {}.", close.comment));
    output.out += dated_line(close.time, text, true);
  }
  if (output.out.empty()) output.err = "No matching event found\n";
  return output;
}

// One daemon does the work of all LSF's, so each of these verbs reads the whole configuration again.
Result<Output> reconfigure(const Environment& environment, const protocol::Reconfigure& request,
                           std::string_view closing) {
  Output output{"\nChecking configuration files ...\n"};
  const Result<protocol::Outcomes> warnings = net::ask<protocol::Outcomes>(environment, request);
  if (!warnings && warnings.error().code != 0) return warnings.error();
  if (!warnings) {
    output.err = warnings.error().message +
                 (request.only_checks ? "\n" : "\nThe configuration in force is unchanged.\n");
    output.status = kRefused;
    return output;
  }
  for (const auto& [is_fine, warning] : warnings->lines) output.err += formatted("warning: {}\n", warning);
  output.out += formatted("No errors found.\n\n{}", closing);
  return output;
}

Result<std::string> restart_lines(const Arguments& arguments, const Environment& environment,
                                  std::string_view daemon) {
  std::string lines;
  for (const protocol::HostView& host :
       NW_TRY(net::ask<protocol::ClusterView>(environment, protocol::DescribeCluster{names_of(arguments)}))
           .hosts)
    lines +=
        formatted("Restart {} on <{}> ...... {}\n", daemon, host.name,
                  host.status == placement::HostStatus::unavailable ? "failed: host is unavailable" : "done");
  return lines;
}

// One daemon does the work of all LSF's, so they all have the same settings.
Result<Output> show_settings(const Arguments& arguments, const Environment& environment,
                             std::string_view daemons) {
  const std::string daemon = arguments.operands.size() > 1 ? arguments.operands[1] : "";
  if (!contains(words(daemons), daemon))
    return fail("showconf needs a daemon's name{}", suggest(daemon, words(daemons)));
  const protocol::ClusterView cluster = NW_TRY(describe_without_hosts(environment));
  std::string text = formatted("{} configuration at {}\n",
                               daemon == "mbd"   ? "MBD"
                               : daemon == "sbd" ? "SBD"
                                                 : "LIM",
                               local_time(std::time(nullptr), "%a %b %e %T %Y"));
  for (const auto& [key, value] : net::lsf_conf_settings(
           net::client_files_directory(net::agents_directory(environment)), cluster.parameters))
    text += formatted("\t{} = {}\n", key, printable(value));
  return Output{text};
}

Result<std::string_view> verb_of(const Arguments& arguments, std::string_view known) {
  const std::string_view verb = arguments.operands.empty() ? std::string_view{} : arguments.operands.front();
  if (contains(words(known), verb)) return verb;
  if (verb.empty()) return fail("No command was given{}", suggest(verb, words(known)));
  return fail("The command {} is not supported{}", quote(verb), suggest(verb, words(known)));
}

Result<Output> badmin(const Arguments& arguments, const Environment& environment) {
  const std::string_view verb = NW_TRY(
      verb_of(arguments, "hclose hopen hhist qclose qopen qhist ckconfig reconfig mbdrestart showconf"));
  if (verb == "showconf") return show_settings(arguments, environment, "mbd sbd");
  if (verb == "ckconfig") return reconfigure(environment, {.only_checks = true}, "");
  if (verb == "reconfig") return reconfigure(environment, {}, "Reconfiguration initiated\n");
  if (verb == "mbdrestart") return reconfigure(environment, {}, "MBD restart initiated\n");
  return verb.ends_with("hist") ? gate_history(arguments, environment) : set_gate(arguments, environment);
}

Result<Output> lsadmin(const Arguments& arguments, const Environment& environment) {
  const std::string_view verb =
      NW_TRY(verb_of(arguments, "ckconfig reconfig limrestart resrestart showconf"));
  if (verb == "showconf") return show_settings(arguments, environment, "lim");
  if (verb == "ckconfig") return reconfigure(environment, {.only_checks = true}, "");
  const bool is_lim = verb != "resrestart";
  return reconfigure(environment, {.restarts_elims = is_lim},
                     NW_TRY(restart_lines(arguments, environment, is_lim ? "LIM" : "RES")));
}

}  // namespace

constexpr LsfCommand kBadmin{.name = "badmin",
                             .operands =
                                 "hclose|hopen|hhist [HOST]... | qclose|qopen|qhist [QUEUE]... | ckconfig | "
                                 "reconfig | mbdrestart | showconf mbd",
                             .summary = "Closes and opens hosts and queues, and reloads the configuration",
                             .flags = kBadminFlags,
                             .run = badmin};
constexpr LsfCommand kLsadmin{
    .name = "lsadmin",
    .operands = "ckconfig | reconfig | limrestart [HOST]... | resrestart [HOST]... | showconf lim",
    .summary = "Reloads the configuration, and restarts the ELIMs",
    .flags = kLsadminFlags,
    .run = lsadmin};

}  // namespace nodeward::lsf_commands
