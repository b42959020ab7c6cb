#include "agent/node/sampler.hpp"

#include <sys/epoll.h>
#include <unistd.h>

#include "agent/base/text.hpp"
#include "collectors/host_load.hpp"
#include "elim/cadence.hpp"

namespace nodeward::node {

namespace {

constexpr useconds_t kFirstLookMicroseconds = 40'000;

std::vector<const elim::Index*> indices_of(const Sampler::Plan& plan) {
  std::vector<const elim::Index*> indices;
  for (const elim::Index& index : elim::all_indices()) {
    if (plan.measured.contains(std::string{index.name}) || contains(plan.config.indices, index.name))
      indices.push_back(&index);
  }
  return indices;
}

elim::Reporter::Pace pace_of(const Sampler::Plan& plan) {
  return plan.config.interval || !plan.reports_rises ? elim::Reporter::Pace::fixed
                                                     : elim::Reporter::Pace::with_rises;
}

}  // namespace

Sampler::Sampler(Plan plan, std::function<void(Change)> on_change)
    : plan_(std::move(plan)),
      on_change_(std::move(on_change)),
      reporter_(indices_of(plan_), plan_.config.collecting, plan_.rules.warn, elim::Lim::Kind::open,
                pace_of(plan_)),
      timer_(Source::timer([this] { on_timer(); })) {
  std::vector<std::string> asked;
  for (const auto& [name, is_text] : plan_.measured) {
    asked.push_back(name);
    plan_.rules.site.resources[name] = {.is_text = is_text};
  }
  take_first_samples();
  if (plan_.elims.empty()) return;
  elims_.emplace(plan_.elims, plan_.rules, elim::Lim{.kind = elim::Lim::Kind::open, .asked = asked});
  elim_deadline_ = Source::timer([this] { advance_elims(); });
  elim_deadline_.trigger();
}

void Sampler::change_settings(settings::NodewardConf config, Duration interval, bool reports_rises) {
  plan_.reports_rises = reports_rises;
  plan_.config = std::move(config);
  plan_.interval = interval;
  reporter_.change(indices_of(plan_), plan_.config.collecting, pace_of(plan_));
  if (elims_) elims_->set_silence_limit(plan_.config.silence_limit);
  take_first_samples();
}

// A short interval at once, so that no index is unknown only because there is no earlier sample.
void Sampler::take_first_samples() {
  disks();
  collectors().use<collectors::HostLoad>();
  sample(Clock::now());
  ::usleep(kFirstLookMicroseconds);
  sample(Clock::now());
  next_sample_ = Clock::now() + elim::Cadence::first_interval(plan_.interval);
  timer_.set_time(std::min(next_sample_, reporter_.next_look()));
}

void Sampler::on_timer() {
  const TimePoint now = Clock::now();
  reporter_.look("", now);
  const bool samples = now >= next_sample_ || reporter_.has_news();
  if (samples) {
    next_sample_ = now + plan_.interval;
    sample(now);
  }
  timer_.set_time(std::min(next_sample_, reporter_.next_look()));
  if (!samples) return on_change_(Change::none);
  if (elims_) advance_elims();  // one may have died and left its output open
  on_change_(Change::new_sample);
}

void Sampler::sample(TimePoint now) {
  reporter_.sample("", now);
  const auto& host = collectors().use<collectors::HostLoad>();
  own_ = reporter_.values();
  own_.insert(host.indices().begin(), host.indices().end());
}

void Sampler::advance_elims() {
  if (!elims_) return;
  elim_outputs_.clear();  // before the supervisor closes any of the descriptors
  const TimePoint now = Clock::now();
  const bool has_news = elims_->advance(now);
  std::vector<pollfd> outputs;
  elims_->add_descriptors(outputs, now);
  for (const pollfd& output : outputs) {
    if (output.fd >= 0)
      elim_outputs_.push_back(Source::watch(output.fd, EPOLLIN, [this] { advance_elims(); }));
  }
  elim_deadline_.set_time(elims_->deadline(now));
  if (has_news) on_change_(Change::elims_values);
}

// As under LSF, a site's ELIM may override any index. One that it withdraws falls back on ours.
Load Sampler::load() const {
  Load load{.numbers = own_};
  for (const auto& [name, value] : elims_ ? elims_->merged_with({}) : std::vector<elim::Pair>{}) {
    const bool is_text = elim::describe_resource(plan_.rules.site, name).is_text;
    const auto number = parse_number(value);
    if (is_text && value != "-") load.texts.emplace_back(name, value);
    if (!is_text && number && std::abs(*number) < INT32_MAX) load.numbers[name] = *number;
  }
  load.faults = faults();
  if (reporter_.health() != nullptr) load.warnings = reporter_.health()->warnings();
  return load;
}

}  // namespace nodeward::node
