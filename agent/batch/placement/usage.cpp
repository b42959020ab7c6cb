#include "agent/batch/placement/usage.hpp"

#include <cmath>

#include "agent/base/text.hpp"
#include "agent/batch/placement/values.hpp"
#include "agent/lsf/resreq/gpu_option.hpp"

namespace nodeward::placement {
namespace {

int slots_within(double available, const ResourceUse::Need& need, int slots) {
  constexpr double kRoundingSlack = 1e-9;  // three times 0.1 must fit in 0.3
  if (need.amount <= 0) return slots;
  const double times = std::max(0.0, available) / need.amount + kRoundingSlack;
  if (need.per != ResourceUse::Per::task) return times >= 1 ? slots : 0;
  return times >= slots ? slots : static_cast<int>(times);
}

double amount_for(const ResourceUse::Need& need, int slots) {
  return need.per == ResourceUse::Per::task ? need.amount * slots : need.amount;
}

}  // namespace

std::size_t ResourceUse::alternatives(const Request& request) {
  return std::max<std::size_t>(1, request.requirement.rusage.alternatives.size());
}

Result<ResourceUse> ResourceUse::of(const Snapshot& snapshot, const Request& request,
                                    std::size_t alternative) {
  ResourceUse usage{snapshot, request};
  if (request.requirement.rusage.alternatives.empty()) return usage;
  for (const resreq::Reservation& each : request.requirement.rusage.alternatives[alternative]) {
    const std::size_t position = NW_TRY(known_resource(snapshot, each.resource));
    const config::Resource& resource = snapshot.resources[position];
    const bool is_gpus = resource.counts_gpus && resource.name == resreq::kGpuResource;
    if (is_gpus && each.per == Per::job) return fail("{} is reserved for each /host or /task", resource.name);
    if (is_gpus &&
        (each.duration || each.amount.unit != 0 || each.amount.value != std::floor(each.amount.value)))
      return fail("{} takes a whole number and no duration, because a job keeps whole GPUs until it ends",
                  resource.name);
    if (resource.type != config::Resource::Type::numeric ||
        (resource.is_built_in && !resource.is_dynamic && !is_gpus))
      return fail("{} is not a resource that a job can use up", quote(resource.name));
    const Per usual = snapshot.reserves_per_task ? Per::task : resource.is_shared ? Per::job : Per::host;
    const Need need{position, each.amount.in_mb(resource.is_size ? snapshot.size_unit : 'M'),
                    each.per.value_or(usual), &each};
    usage.draws_on_pools_ |= resource.is_shared && need.per != Per::job;
    if (is_gpus && need.amount > 0) usage.gpus_ = need;
    usage.needs_.push_back(need);
  }
  return usage;
}

std::optional<double> ResourceUse::available(const Host& host, std::size_t resource) const {
  const config::Resource& declared = snapshot_->resources[resource];
  if (request_->assumes_any_load && declared.is_dynamic) return ceiling_of(host, resource);
  const ResourceLevel level = level_of(*snapshot_, host, resource);
  if (!level.measured) return std::nullopt;
  if (declared.increasing) return kEndless;
  if (request_->assumes_any_load) return level.measured;
  const double left = *level.for_scheduling(declared);
  if (resource != config::kMem) return left;
  return std::min(left, ceiling_of(host, resource) - std::max(level.reserved, host.promised_mb));
}

ResourceUse::Allowance ResourceUse::allowance(const Host& host, int slots) const {
  Allowance allowance{slots};
  for (const Need& need : needs_) {
    const auto amount = available(host, need.resource);
    const int allowed = amount ? slots_within(*amount, need, allowance.slots) : 0;
    // A pool that serves the whole job says nothing about how full this host is.
    if (allowed >= request_->max_slots && snapshot_->resources[need.resource].is_shared) continue;
    if (allowed < allowance.slots) allowance = {allowed, &need};
  }
  return allowance;
}

std::string ResourceUse::objection(const Host& host, const Need& need) const {
  const config::Resource& resource = snapshot_->resources[need.resource];
  const std::string_view unit = resource.is_size ? "MB" : "";
  const auto amount = available(host, need.resource);
  std::string fact = describe_value(*snapshot_, host, need.resource);
  if (amount && request_->assumes_any_load) {
    fact = formatted("{} is at most {}{}", resource.name, figure(*amount), unit);
  } else if (amount && need.resource == config::kMem && amount < value_of(*snapshot_, host, need.resource)) {
    fact = formatted("{}MB of maxmem is not reserved", figure(std::max(0.0, *amount)));
  }
  return formatted("{}, needs {}{}{}", fact, figure(need.amount), unit,
                   need.per == Per::task ? " for each task" : "");
}

int ResourceUse::left_in_pools(const Host& host, int slots, const Drawn& drawn) const {
  for (const Need& need : needs_) {
    const auto pool = pool_of(*snapshot_, host, need.resource);
    if (!pool || need.per == Per::job) continue;
    const double taken = drawn.empty() ? 0 : drawn[*pool];
    slots = slots_within(available(host, need.resource).value_or(0) - taken, need, slots);
  }
  return slots;
}

void ResourceUse::draw(const Host& host, int slots, Drawn& drawn) const {
  drawn.resize(snapshot_->pools.size());
  for (const Need& need : needs_) {
    if (const auto pool = pool_of(*snapshot_, host, need.resource)) drawn[*pool] += amount_for(need, slots);
  }
}

std::size_t ResourceUse::gpus_for(int slots) const {
  return gpus_ ? static_cast<std::size_t>(std::min<double>(amount_for(*gpus_, slots), kMaxIds)) : 0;
}

std::vector<ReservedAmount> ResourceUse::reservations(std::span<const HostShare> shares) const {
  std::vector<ReservedAmount> reservations;
  for (const Need& need : needs_) {
    if (need.amount <= 0) continue;
    const config::Resource& resource = snapshot_->resources[need.resource];
    const auto duration = resource.is_shared && !resource.is_dynamic ? std::nullopt : need.source->duration;
    const bool decays = duration && need.source->decays.value_or(false);
    for (const HostShare& share : need.per == Per::job ? shares.first(1) : shares)
      reservations.push_back({share.host, need.resource, amount_for(need, share.slots), duration, decays});
  }
  return reservations;
}

}  // namespace nodeward::placement
