#include "elim/setup.hpp"

#include <climits>

#include "agent/base/files.hpp"
#include "agent/base/text.hpp"
#include "elim/cadence.hpp"

namespace nodeward::elim {
namespace {

constexpr Duration kDefaultInterval = std::chrono::seconds{60};

Result<> choose_roots(const Arguments& arguments, Setup& setup) {
  if (!arguments.has("replay") && !arguments.operands.empty()) {
    return fail("unexpected argument {}; see elim.disk --help", quote(arguments.operands.front()));
  }
  if (arguments.has("replay") && arguments.operands.size() < 2)
    return fail("--replay needs two or more directories");
  if (arguments.has("replay") && arguments.has("root")) return fail("--replay and --root do not go together");
  setup.replay = arguments.operands;
  setup.root = arguments.last("root").value_or("");
  while (setup.root.ends_with('/')) setup.root.pop_back();
  for (const std::string& root : setup.replay.empty() ? std::vector{setup.root} : setup.replay) {
    if (!root.empty() && !exists(root + "/proc/diskstats"))
      return fail_errno("{}/proc/diskstats", printable(root));
  }
  setup.host = host_name_below(setup.replay.empty() ? setup.root : setup.replay.front());
  return Ok{};
}

Result<Config> load_config(const std::string& path, std::string_view host) {
  return parse_config(NW_TRY(syntax::read_document(path)), host);
}

void choose_indices(Setup& setup) {
  for (const Index& index : all_indices()) {
    const bool asked = setup.lim.asked ? contains(*setup.lim.asked, index.name) : index.by_default;
    if (asked || contains(setup.config.indices, index.name)) setup.indices.push_back(&index);
  }
}

void choose_interval(std::optional<Duration> option, Setup& setup) {
  std::optional<Duration> declared;
  for (const Index* index : setup.indices) {
    const auto interval = setup.site.resource(index->name).interval;
    if (interval && (!declared || interval < declared)) declared = interval;
  }
  setup.interval = kDefaultInterval;
  setup.interval_source = "the default";
  for (const auto& [interval, source] : {std::pair{declared, "lsf.shared"},
                                         {setup.config.interval, "nodeward.conf"},
                                         {option, "--interval"}}) {
    if (!interval) continue;
    setup.interval = *interval;
    setup.interval_source = formatted("from {}", source);
  }
  if (setup.lim.kind != Lim::Kind::none && setup.interval < kLeastGapUnderLim) {
    setup.interval = kLeastGapUnderLim;
    setup.interval_source += ", raised to the least that a LIM takes";
  }
}

}  // namespace

bool Setup::serves_nothing_asked() const {
  return lim.asked &&
         std::ranges::none_of(*lim.asked, [](const auto& name) { return find_index(name) != nullptr; });
}

Result<Setup> make_setup(const Arguments& arguments, const Environment& environment, const Warn& warn) {
  Setup setup;
  NW_TRY(choose_roots(arguments, setup));
  setup.line_count = NW_TRY(arguments.integer("count", 1, INT_MAX));
  std::optional<Duration> interval;
  if (const auto text = arguments.last("interval"))
    interval = NW_TRY(parse_seconds(*text).within("--interval"));

  const syntax::SiteFiles files{environment};
  setup.lim = Lim::detect(environment);
  setup.site = Site::read(files);
  if (const auto path = arguments.has("config") ? arguments.last("config") : files.nodeward_conf()) {
    auto config = load_config(*path, setup.host);
    if (config) {
      setup.config = std::move(*config);
      setup.config_path = path;
    } else if (setup.lim.kind == Lim::Kind::none) {
      return config.error();
    } else {
      warn(config.error().message + "\ngoing on with the default settings");
    }
  }
  choose_indices(setup);
  choose_interval(interval, setup);
  return setup;
}

}  // namespace nodeward::elim
