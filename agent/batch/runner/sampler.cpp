#include "agent/batch/runner/sampler.hpp"

#include <sys/epoll.h>
#include <unistd.h>

#include "agent/base/text.hpp"
#include "collectors/host_load.hpp"
#include "elim/cadence.hpp"

namespace nodeward::runner {

constexpr useconds_t kFirstLookMicroseconds = 40'000;

Sampler::Sampler(Plan plan, std::function<void()> on_change)
    : plan_(std::move(plan)),
      on_change_(std::move(on_change)),
      collectors_(plan_.config.collecting, plan_.rules.warn) {
  std::vector<std::string> asked;
  for (const protocol::ResourceView& resource : plan_.measured) {
    asked.push_back(resource.name);
    plan_.rules.site.resources[resource.name] = {.is_text = resource.type == syntax::ResourceType::string};
  }
  for (const elim::Index& index : elim::all_indices()) {
    if (!contains(asked, index.name) && !contains(plan_.config.indices, index.name)) continue;
    indices_.push_back(&index);
    index.read(collectors_);  // creates its collector
  }
  collectors_.use<collectors::HostLoad>();
  // Takes a first short sample at once, so that no index is unknown only because there is no earlier sample.
  sample(Clock::now());
  ::usleep(kFirstLookMicroseconds);
  sample(Clock::now());
  next_sample_ = net::Source::timer([this] {
    const TimePoint now = Clock::now();
    next_sample_.set_time(now + plan_.interval);
    sample(now);
    if (elims_) advance_elims();  // one may have died and left its output open
    on_change_();
  });
  next_sample_.set_delay(elim::Cadence::first_interval(plan_.interval));

  if (plan_.elims.empty()) return;
  elims_.emplace(plan_.elims, plan_.rules, elim::Lim{.kind = elim::Lim::Kind::open, .asked = asked});
  elim_deadline_ = net::Source::timer([this] { advance_elims(); });
  elim_deadline_.trigger();
}

void Sampler::sample(TimePoint now) {
  collectors_.collect("", now);
  const auto& host = collectors_.use<collectors::HostLoad>();
  own_ = {host.indices().begin(), host.indices().end()};

  for (const elim::Index* index : indices_) {
    const auto value = index->read(collectors_).value;
    const auto text = value ? elim::format_value(*value, index->decimals) : std::nullopt;
    if (const auto rounded = parse_number(text.value_or(""))) own_[std::string{index->name}] = *rounded;
  }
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
      elim_outputs_.push_back(net::Source::watch(output.fd, EPOLLIN, [this] { advance_elims(); }));
  }
  elim_deadline_.set_time(elims_->deadline(now));
  if (has_news) on_change_();
}

// As under LSF, a site's ELIM may override any index. One that it withdraws falls back on ours.
protocol::Load Sampler::load() const {
  protocol::Load load;
  std::map<std::string, double> numbers = own_;
  for (const auto& [name, value] : elims_ ? elims_->merged_with({}) : std::vector<elim::Pair>{}) {
    const bool is_text = elim::describe_resource(plan_.rules.site, name).is_text;
    const auto number = parse_number(value);
    if (is_text && value != "-") load.texts.emplace_back(name, value);
    if (!is_text && number && std::abs(*number) < INT32_MAX) numbers[name] = *number;
  }
  load.numbers = {numbers.begin(), numbers.end()};
  return load;
}

}  // namespace nodeward::runner
