#include "elim/run_plan.hpp"

#include <climits>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "elim/cadence.hpp"
#include "elim/indices.hpp"

namespace nodeward::elim {
namespace {

constexpr Duration kDefaultInterval = std::chrono::seconds{60};

Result<> choose_roots(const Arguments& arguments, RunPlan& plan) {
  if (!arguments.has("replay") && !arguments.operands.empty()) {
    return fail("unexpected argument {}; see elim.disk --help", quote(arguments.operands.front()));
  }
  if (arguments.has("replay") && arguments.operands.size() < 2)
    return fail("--replay needs two or more directories");
  if (arguments.has("replay") && arguments.has("root")) return fail("--replay and --root do not go together");
  plan.replay = arguments.operands;
  plan.root = arguments.last("root").value_or("");
  while (plan.root.ends_with('/')) plan.root.pop_back();
  for (const std::string& root : plan.replay.empty() ? std::vector{plan.root} : plan.replay) {
    if (!root.empty() && !exists(root + "/proc/diskstats"))
      return fail_errno("{}/proc/diskstats", printable(root));
  }
  plan.host = host_name_below(plan.replay.empty() ? plan.root : plan.replay.front());
  return Ok{};
}

void choose_indices(RunPlan& plan) {
  for (const Index& index : all_indices()) {
    const bool asked = plan.lim.asked ? contains(*plan.lim.asked, index.name) : index.by_default;
    if (asked || contains(plan.config.indices, index.name)) plan.indices.push_back(&index);
  }
}

void choose_interval(std::optional<Duration> option, RunPlan& plan) {
  std::optional<Duration> declared;
  for (const Index* index : plan.indices) {
    const auto interval = describe_resource(plan.site, index->name).interval;
    if (interval && (!declared || interval < declared)) declared = interval;
  }
  plan.interval = kDefaultInterval;
  plan.interval_source = "the default";
  for (const auto& [interval, source] :
       {std::pair{declared, "lsf.shared"}, {plan.config.interval, "nodeward.conf"}, {option, "--interval"}}) {
    if (!interval) continue;
    plan.interval = *interval;
    plan.interval_source = formatted("from {}", source);
  }
  plan.reports_rises = plan.lim.kind != Lim::Kind::none && !option && !plan.config.interval;
  if (plan.lim.kind != Lim::Kind::none && plan.interval < kMinGapUnderLim) {
    plan.interval = kMinGapUnderLim;
    plan.interval_source += ", raised to the least that a LIM takes";
  }
}

}  // namespace

void RunPlan::use_settings(settings::NodewardConf settings) {
  config = std::move(settings);
  config.collecting.administrators = site.administrators;
  indices.clear();
  choose_indices(*this);
  choose_interval(interval_option, *this);
}

bool RunPlan::serves_nothing_asked() const {
  return lim.asked &&
         std::ranges::none_of(*lim.asked, [](const auto& name) { return find_index(name) != nullptr; });
}

Result<RunPlan> make_run_plan(const Arguments& arguments, const Environment& environment, const Warn& warn) {
  RunPlan plan;
  NW_TRY(choose_roots(arguments, plan));
  plan.line_count = NW_TRY(arguments.integer("count", 1, INT_MAX));
  plan.config_file = arguments.last("config");
  if (const auto text = arguments.last("interval"))
    plan.interval_option = NW_TRY(settings::parse_seconds(*text).within("--interval"));

  const syntax::SiteFiles files{environment};
  plan.lim = Lim::detect(environment);
  plan.site = settings::SiteResources::read(files);
  plan.use_settings(NW_TRY(settings::read_nodeward_conf(plan.config_file, files,
                                                        {settings::Scope::node, plan.host, vocabulary()})));
  for (const std::string& mistake : plan.config.mistakes) warn(mistake);
  return plan;
}

}  // namespace nodeward::elim
