#include "agent/batch/placement/host_filter.hpp"

#include "agent/base/text.hpp"
#include "agent/batch/placement/values.hpp"

namespace nodeward::placement {

Result<SpanRule> SpanRule::of(const Request& request) {
  const auto& span = request.requirement.span;
  if (!span) return SpanRule{};
  using enum resreq::Span::Kind;
  if (span->kind == stripe || span->kind == gtile || (span->kind == hosts && span->count > 1)) {
    return fail("span[{}] is not supported; hosts=1, ptile and block are", to_string(*span));
  }
  if (span->count == -1 || !request.fixed.empty()) return SpanRule{};
  if (span->kind == hosts) return SpanRule{Kind::one_host};
  if (span->kind == ptile) {
    const auto& same = request.requirement.same;
    if (!span->per_type.empty() && !contains(same, "type") && !contains(same, "model"))
      return fail("span[{}] needs same[type] or same[model]", to_string(*span));
    return SpanRule{Kind::tiles};
  }
  const int step = span->count.value_or(1);
  if (request.max_slots / step * step < request.min_slots)
    return fail("span[block={0}] needs a number of slots that {0} divides", step);
  return SpanRule{Kind::blocks, step};
}

Result<HostFilter> HostFilter::of(const Snapshot& snapshot, const Request& request) {
  HostFilter filter{snapshot, request, NW_TRY(Selection::of(snapshot, request)),
                    NW_TRY(SpanRule::of(request))};
  NW_TRY(filter.read_same());
  if (request.requirement.compute_units) NW_TRY(filter.read_units(*request.requirement.compute_units));
  filter.needs_first_ = request.fixed.empty() && std::ranges::any_of(request.choices, [](const auto& choice) {
                          return choice.is_chosen && choice.is_first;
                        });
  return filter;
}

Result<> HostFilter::read_same() {
  for (const std::string& name : request_->requirement.same) {
    same_.push_back(NW_TRY(known_resource(*snapshot_, name)));
    if (snapshot_->resources[same_.back()].is_dynamic || same_.back() == config::kSlots)
      return fail("same[] takes static resources, and {} is not one", quote(name));
  }
  return Ok{};
}

Result<> HostFilter::read_units(const resreq::ComputeUnits& units) {
  const auto& types = snapshot_->unit_types;
  if (types.empty()) return fail("cu[] needs compute units, and the cluster has none");
  const std::size_t level =
      units.type.empty() ? snapshot_->default_unit_level
                         : static_cast<std::size_t>(std::ranges::find(types, units.type) - types.begin());
  if (level >= types.size()) {
    return fail("unknown compute unit type {}{}", quote(units.type),
                suggest(units.type, std::vector<std::string_view>{types.begin(), types.end()}));
  }
  unit_level_ = level;
  if (!units.exclusive || request_->assumes_any_load) return Ok{};
  occupied_units_.resize(snapshot_->units.size());
  for (const Host& host : snapshot_->hosts) {
    if (const auto unit = host.has_jobs ? unit_at(*snapshot_, host, level) : std::nullopt)
      occupied_units_[*unit] = true;
  }
  return Ok{};
}

int HostFilter::free_slots(const Host& host) const {
  if (request_->assumes_any_load) return host.slots;
  return host.status == HostStatus::full ? 0 : host.free;
}

bool HostFilter::lacks_same(const Host& host) const {
  return std::ranges::any_of(same_, [&](std::size_t resource) {
    return snapshot_->resources[resource].type == config::Resource::Type::string
               ? text_of(*snapshot_, host, resource).empty()
               : !value_of(*snapshot_, host, resource);
  });
}

FilterResult HostFilter::judge(std::size_t position) const {
  using enum FilterResult;
  const Host& host = snapshot_->hosts[position];
  const bool is_now = !request_->assumes_any_load;
  if (!request_->choices.empty() && !request_->choices[position].is_chosen) return not_chosen;
  if (needs_first_ && layout_.kind == SpanRule::Kind::one_host && !request_->choices[position].is_first)
    return not_first;
  if (is_now && host.status != HostStatus::ok && host.status != HostStatus::full) return closed;
  const auto unit = unit_level_ ? unit_at(*snapshot_, host, *unit_level_) : std::nullopt;
  if (unit_level_ && !unit) return in_no_unit;
  if (!selection_.accepts(host)) return not_selected;
  if (this->lacks_same(host)) return FilterResult::lacks_same;
  if (is_now && request_->is_exclusive && host.has_jobs) return not_alone;
  if (!occupied_units_.empty() && occupied_units_[*unit]) return unit_not_alone;
  if (free_slots(host) <= 0) return full;
  return request_->requirement.affinity && !host.cores ? no_affinity : passes;
}

int HostFilter::tile_of(const Host& host) const {
  const resreq::Span& span = *request_->requirement.span;
  for (const auto& [name, tile] : span.per_type) {
    if (name == host.texts[config::kType] || name == host.texts[config::kModel]) return tile;
  }
  return span.count.value_or(span.by_host_limit ? host.slots : 0);
}

Offer HostFilter::offer(std::size_t position) const {
  const Host& host = snapshot_->hosts[position];
  const config::HostChoice choice =
      request_->choices.empty() ? config::HostChoice{} : request_->choices[position];
  return {.host = static_cast<std::uint32_t>(position),
          .unit = static_cast<std::uint32_t>(host.unit.value_or(0)),
          .slots = free_slots(host),
          .tile = layout_.kind == SpanRule::Kind::tiles ? tile_of(host) : 0,
          .preference = choice.preference,
          .is_first = choice.is_first};
}

}  // namespace nodeward::placement
