// Why a job does not fit. Hosts are put to the tests that place() uses. If some pass, place() is asked again
// with one more clause each time, and the clause that makes it fail is to blame.
#include <array>

#include "agent/base/text.hpp"
#include "agent/batch/placement/filler.hpp"
#include "agent/batch/placement/host_filter.hpp"
#include "agent/batch/placement/values.hpp"

namespace nodeward::placement {
namespace {

using resreq::Requirement;

constexpr std::size_t kMaxDetails = 3;
constexpr std::string_view kNotSatisfied = "Job's resource requirements not satisfied";
constexpr std::string_view kTooFewSlots = "Not enough job slot(s)";
constexpr std::string_view kNoSpan = "Not enough hosts to meet the job's spanning requirement";
constexpr std::string_view kNoAffinity = "Job's affinity requirements not satisfied";
constexpr std::string_view kNoUnits = "Job's compute unit requirements not satisfied";
constexpr std::string_view kNoFirstHost = "Job's first execution host is not available";

std::string_view status_summary(const HostStatus& status) {
  switch (status.kind()) {
    case HostStatus::closed_by_administrator:
      return "Closed by LSF administrator";
    case HostStatus::exclusive:
      return "Running an exclusive job";
    case HostStatus::busy:
      return "Load is beyond a scheduling threshold";
    case HostStatus::outside_window:
      return "Dispatch windows closed";
    case HostStatus::unavailable:
    case HostStatus::unreachable:
      return "Load information unavailable";
    default:
      return "Host is not accepting jobs";
  }
}

class ObstacleFinder {
 public:
  ObstacleFinder(const Snapshot& snapshot, const Request& request, const HostFilter& filter)
      : snapshot_(snapshot), request_(request), filter_(filter), left_(snapshot.hosts.size()) {
    for (std::size_t i = 0; i < ResourceUse::alternatives(request); ++i)
      usages_.push_back(*ResourceUse::of(snapshot, request, i));
  }

  std::vector<Obstacle> run() && {
    for (const auto& [host, slots] : request_.fixed) examine(host, slots);
    const SpanRule& layout = filter_.layout();
    const int minimum = layout.kind == SpanRule::Kind::one_host ? request_.min_slots : layout.step;
    for (std::size_t host = 0; request_.fixed.empty() && host < snapshot_.hosts.size(); ++host)
      examine(host, minimum);
    const bool has_hosts = std::ranges::any_of(left_, &config::HostChoice::is_chosen);
    if (obstacles_.empty() || (has_hosts && request_.fixed.empty())) blame_a_clause();
    return std::move(obstacles_);
  }

 private:
  template <typename Section>
  [[nodiscard]] std::string clause(Section Requirement::*section) const {
    Requirement only;
    only.*section = request_.requirement.*section;
    return to_string(only);
  }

  [[nodiscard]] std::string slots_clause() const {
    return request_.fixed.empty() ? formatted("-n {}", request_.min_slots) : "-hostfile";
  }

  [[nodiscard]] std::string reserving(const ResourceUse::Need& need) const {
    return formatted("Job's requirements for reserving resource ({}) not satisfied",
                     snapshot_.resources[need.resource].name);
  }

  // `detail` is called only for the first few hosts.
  template <typename Detail>
  void note(const Host& host, std::string_view summary, std::string_view clause, Detail detail) {
    auto found = std::ranges::find_if(
        obstacles_, [&](const Obstacle& each) { return each.summary == summary && each.clause == clause; });
    if (found == obstacles_.end())
      found = obstacles_.insert(found, {.summary = std::string{summary}, .clause = std::string{clause}});
    if (std::cmp_less(found->hosts++, kMaxDetails))
      found->details.push_back(formatted("{}: {}", printable(host.name), detail()));
  }

  void note_verdict(const Host& host, FilterResult verdict) {
    using enum FilterResult;
    switch (verdict) {
      case not_chosen:
        return note(host, "Not specified in job submission", "-m",
                    [] { return "not among the job's hosts"; });
      case not_first:
        return note(host, kNoFirstHost, "-m", [] { return "not marked as a first host"; });
      case closed:
        if (host.status == HostStatus::busy && !host.faults.empty())
          return note(host, "Host has failed a health check", "status",
                      [&] { return printable(join(host.faults, "; ")); });
        return note(host, status_summary(host.status), "status",
                    [&] { return "status is " + printable(host.status.word()); });
      case in_no_unit:
        return note(host, kNoUnits, units_,
                    [&] { return "in no " + printable(snapshot_.unit_types[*filter_.unit_level()]); });
      case not_selected:
        return note(host, kNotSatisfied, select_, [&] { return filter_.selection().objection(host); });
      case lacks_same:
        return note(host, kNotSatisfied, same_, [] { return "has no value to compare"; });
      case not_alone:
        return note(host, "Job's requirement for exclusive execution not satisfied", "-x",
                    [] { return "has other jobs"; });
      case unit_not_alone:
        return note(host, kNoUnits, units_, [&] {
          const std::size_t unit = *unit_at(snapshot_, host, *filter_.unit_level());
          return printable(snapshot_.units[unit].name) + " has other jobs";
        });
      case full:
        return note(host, "Job slot limit reached", "slots",
                    [&] { return host.slots > 0 ? "no slot is free" : "has no slots"; });
      case no_affinity:
        return note(host, kNoAffinity, affinity_, [] { return "affinity is not enabled"; });
      case passes:
        break;
    }
  }

  // `minimum` is the fewest slots with which this host is of any use.
  void examine(std::size_t position, int minimum) {
    const Host& host = snapshot_.hosts[position];
    if (const FilterResult verdict = filter_.judge(position); verdict != FilterResult::passes)
      return note_verdict(host, verdict);
    const Offer offer = filter_.offer(position);
    if (offer.tile > 0) {
      const int rest = request_.min_slots % offer.tile;
      minimum = request_.min_slots != request_.max_slots ? 1 : rest > 0 ? rest : offer.tile;
    }
    if (offer.slots < minimum) {
      return note(host, kTooFewSlots, request_.fixed.empty() ? span_ : slots_clause(), [&] {
        return formatted("{} {}, needs {}", counted(static_cast<std::size_t>(offer.slots), "slot"),
                         request_.assumes_any_load ? "in all" : "free", std::max(minimum, offer.tile));
      });
    }
    const ResourceUse& usage = *std::ranges::max_element(
        usages_, {}, [&](const ResourceUse& each) { return each.allowance(host, offer.slots).slots; });
    const ResourceUse::Allowance allowance = usage.allowance(host, offer.slots);
    if (allowance.limit != nullptr && allowance.slots < minimum)
      return note(host, reserving(*allowance.limit), rusage_,
                  [&] { return usage.objection(host, *allowance.limit); });
    if (allowance.limit != nullptr && allowance.slots < request_.min_slots && !scarce_) {
      scarce_ = {reserving(*allowance.limit),
                 formatted("{}: {}", printable(host.name), usage.objection(host, *allowance.limit))};
    }
    if (request_.requirement.affinity && !has_cores(host, usage, minimum, allowance.slots)) return;
    left_[position] = {.is_chosen = true, .is_first = offer.is_first};
  }

  bool has_cores(const Host& host, const ResourceUse& usage, int minimum, int maximum) {
    const CoreFitter fitter{request_, usage};
    const auto refusal = [&](int tasks) {
      const Result<HostShare> plan = fitter.plan(host, {.slots = tasks});
      return plan ? "too few cores" : plan.error().message;
    };
    const int wanted = request_.fixed.empty() ? std::clamp(request_.min_slots, minimum, maximum) : minimum;
    const int fitting = fitter.max_tasks(host, wanted, 1);
    if (fitting < minimum) {
      note(host, kNoAffinity, affinity_, [&] { return refusal(wanted); });
    } else if (fitting < wanted && short_of_cores_.size() < kMaxDetails) {
      short_of_cores_.push_back(formatted("{}: {}", printable(host.name), refusal(wanted)));
    }
    return fitting >= minimum;
  }

  // If the trial request does not fit, records how many slots it could have, and returns true.
  bool blame_if_stuck(const Request& trial, std::string_view summary, const std::string& clause) {
    if (place(snapshot_, trial)) return false;
    Request modest = trial;
    modest.min_slots = 1;
    modest.max_slots = trial.min_slots;
    const auto smaller = trial.fixed.empty() ? place(snapshot_, modest) : std::nullopt;
    const int slots = smaller ? slots_in(smaller->shares) : 0;
    obstacles_.push_back({.summary = std::string{summary}, .clause = clause});
    if (trial.fixed.empty()) {
      obstacles_.back().details.push_back(formatted(
          "needs {}, and can have {}", counted(static_cast<std::size_t>(trial.min_slots), "slot"), slots));
    }
    return true;
  }

  void blame_a_clause() {
    const Requirement& whole = request_.requirement;
    Request trial = request_;
    trial.requirement = {};
    trial.choices = left_;
    for (config::HostChoice& choice : trial.choices) choice.is_first = false;
    if (blame_if_stuck(trial, kTooFewSlots, slots_clause())) return;

    trial.requirement.rusage = whole.rusage;
    if (!rusage_.empty() &&
        blame_if_stuck(trial, scarce_ ? scarce_->first : reserving(shared_need()), rusage_)) {
      if (scarce_) obstacles_.back().details.push_back(scarce_->second);
      return;
    }
    trial.requirement.affinity = whole.affinity;
    if (whole.affinity && blame_if_stuck(trial, kNoAffinity, affinity_)) {
      std::ranges::move(short_of_cores_, std::back_inserter(obstacles_.back().details));
      return;
    }
    trial.requirement.same = whole.same;
    if (!same_.empty() && blame_if_stuck(trial, "Not enough job slot(s) on hosts of one kind", same_)) return;
    trial.requirement.span = whole.span;
    if (whole.span && blame_if_stuck(trial, kNoSpan, span_)) return;
    trial.requirement.compute_units = whole.compute_units;
    if (whole.compute_units && blame_if_stuck(trial, kNoUnits, units_)) return;
    blame_if_stuck(request_, filter_.needs_first() ? kNoFirstHost : kTooFewSlots,
                   filter_.needs_first() ? "-m" : slots_clause());
  }

  // If no single host lacks anything, then the hosts together have emptied a shared pool. Returns that need.
  [[nodiscard]] const ResourceUse::Need& shared_need() const {
    const auto needs = usages_.front().needs();
    const auto found = std::ranges::find_if(needs, [&](const ResourceUse::Need& need) {
      return snapshot_.resources[need.resource].is_shared && need.per != ResourceUse::Per::job;
    });
    return found != needs.end() ? *found : needs.front();
  }

  const Snapshot& snapshot_;
  const Request& request_;
  const HostFilter& filter_;
  std::vector<ResourceUse> usages_;
  std::string select_ = clause(&Requirement::select);
  std::string rusage_ = clause(&Requirement::rusage);
  std::string span_ = clause(&Requirement::span);
  std::string same_ = clause(&Requirement::same);
  std::string affinity_ = clause(&Requirement::affinity);
  std::string units_ =
      clause(&Requirement::compute_units).empty() ? "cu[]" : clause(&Requirement::compute_units);

  std::vector<config::HostChoice> left_;
  // For hosts that can give some slots but not all: returns a summary and a detail for rusage[], and adds
  // details for affinity[].
  std::optional<std::pair<std::string, std::string>> scarce_;
  std::vector<std::string> short_of_cores_;
  std::vector<Obstacle> obstacles_;
};

}  // namespace

std::vector<Obstacle> explain(const Snapshot& snapshot, const Request& request) {
  if (request.host_count > 0) return explain(snapshot, with_hosts_chosen(snapshot, request));
  if (const Result<> checked = check(snapshot, request); !checked) {
    return {{.summary = std::string{kNotSatisfied},
             .clause = to_string(request.requirement),
             .details = {checked.error().message}}};
  }
  if (place(snapshot, request)) return {};
  const HostFilter filter = *HostFilter::of(snapshot, request);
  return ObstacleFinder{snapshot, request, filter}.run();
}

}  // namespace nodeward::placement
