#include "agent/lsf/config/merge.hpp"

#include "agent/base/text.hpp"

namespace nodeward::config {
namespace {

using resreq::Expression;
using resreq::Reservation;
using Reservations = std::vector<Reservation>;

constexpr std::size_t kMaxMergedAlternatives = 256;

double amount_of(const resreq::Quantity& amount, std::string_view resource, const Cluster& cluster) {
  const auto position = find_resource(cluster.resources, resource);
  const bool is_size = position && cluster.resources[*position].is_size;
  return is_size ? amount.in_mb(cluster.parameters.size_unit.value_or('M')) : amount.value;
}

Result<> check_ranges(const resreq::Rusage& rusage, const Queue& queue, const Cluster& cluster) {
  for (const Reservations& alternative : rusage.alternatives) {
    for (const auto& [resource, least, most] : queue.reservation_limits) {
      const auto asked = std::ranges::find(alternative, resource, &Reservation::resource);
      if (asked == alternative.end()) continue;
      const double amount = amount_of(asked->amount, resource, cluster);
      const bool is_low = amount < amount_of(least, resource, cluster);
      if (!is_low && amount <= amount_of(most.value_or(asked->amount), resource, cluster)) continue;
      return fail("{}: rusage[{}={}] is {} than the queue's RESRSV_LIMIT of {}", queue.name, resource,
                  to_string(asked->amount), is_low ? "less" : "more",
                  to_string(is_low ? least : most.value_or(least)));
    }
  }
  return Ok{};
}

Result<> check_cap(const Reservation& asked, const Reservation& cap, const Cluster& cluster) {
  const auto position = find_resource(cluster.resources, asked.resource);
  if (!position || !cluster.resources[*position].is_built_in) return Ok{};
  const auto amount = [&](const Reservation& each) { return amount_of(each.amount, each.resource, cluster); };
  const auto text = [](const Reservation& each) { return to_string(resreq::Rusage{{{each}}}); };
  if (amount(asked) > amount(cap))
    return fail("rusage[{}] is more than the queue's rusage[{}]", text(asked), text(cap));
  if (asked.duration && cap.duration && *asked.duration > *cap.duration)
    return fail("rusage[{}] lasts longer than the queue's rusage[{}]", text(asked), text(cap));
  return Ok{};
}

// Where RESRSV_LIMIT has a range for a resource, the queue's amount is only a default.
Result<Reservations> merge_reservations(Reservations job, const Reservations& caps, const Queue& queue,
                                        const Cluster& cluster) {
  for (const Reservation& cap : caps) {
    const auto asked = std::ranges::find(job, cap.resource, &Reservation::resource);
    if (asked == job.end()) {
      job.push_back(cap);
      continue;
    }
    if (std::ranges::count(queue.reservation_limits, cap.resource, &ReservationLimit::resource) == 0)
      NW_TRY(check_cap(*asked, cap, cluster));
    if (!asked->per) asked->per = cap.per;
    if (!asked->duration) asked->duration = cap.duration;
    if (!asked->decays) asked->decays = cap.decays;
  }
  return job;
}

// Each of the job's alternatives goes with each of the queue's that allows it, and one must.
Result<resreq::Rusage> merge_rusage(const resreq::Rusage& job, const Queue& queue, const Cluster& cluster) {
  NW_TRY(check_ranges(job, queue, cluster));
  const resreq::Rusage& base = queue.requirement.rusage;
  if (job.alternatives.empty()) return base;
  if (base.alternatives.empty()) return job;
  if (job.alternatives.size() * base.alternatives.size() > kMaxMergedAlternatives)
    return fail("more than {} rusage alternatives, together with the queue's", kMaxMergedAlternatives);
  resreq::Rusage merged;
  for (const Reservations& asked : job.alternatives) {
    const std::size_t before = merged.alternatives.size();
    Error refusal;
    for (const Reservations& caps : base.alternatives) {
      if (auto both = merge_reservations(asked, caps, queue, cluster)) {
        merged.alternatives.push_back(*std::move(both));
      } else {
        refusal = both.error();
      }
    }
    if (merged.alternatives.size() == before) return refusal;
  }
  return merged;
}

Result<std::size_t> declared_resource(std::string_view name, std::span<const Resource> resources) {
  if (const auto position = find_resource(resources, name)) return *position;
  if (is_gpu_resource(name))
    return Error{
        formatted("LSF's GPU resources, such as {}, are not supported, except for ngpus and ngpus_physical",
                  quote(name)),
        resreq::kUnsupported};
  return unknown_resource(name, resources);
}

Result<> check_expression(const Expression& expression, std::span<const Resource> resources) {
  using enum Expression::Kind;
  if (expression.kind == word || expression.kind == defined)
    NW_TRY(declared_resource(expression.text, resources));
  const std::vector<Expression>& operands = expression.operands;
  const auto is_text = [&](const Expression& operand) {
    const auto position = operand.kind == word ? find_resource(resources, operand.text) : std::nullopt;
    return position && resources[*position].type == Resource::Type::string;
  };
  const bool compares = !expression.operators.empty() && is_comparison(expression.operators.front());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const bool is_value = compares && i < 2 && operands[i].kind == word && is_text(operands[1 - i]);
    if (!is_value) NW_TRY(check_expression(operands[i], resources));
  }
  return Ok{};
}

}  // namespace

Result<resreq::Requirement> merge_with_queue(const resreq::Requirement& job, const Queue& queue,
                                             const Cluster& cluster) {
  if (!queue.refusal.empty()) return fail("{}: Queue takes no jobs: {}", queue.name, queue.refusal);
  const resreq::Requirement& base = queue.requirement;
  resreq::Requirement merged = job;
  if (base.select) merged.select = job.select ? both(*job.select, *base.select) : base.select;
  if (job.order.keys.empty()) merged.order = base.order;
  merged.rusage = NW_TRY(merge_rusage(job.rusage, queue, cluster));
  if (!job.span) merged.span = base.span;
  if (merged.span && merged.span->kind == resreq::Span::Kind::hosts && merged.span->count == -1)
    merged.span.reset();
  for (const std::string& name : base.same) {
    if (!contains(merged.same, name)) merged.same.push_back(name);
  }
  if (!job.compute_units) merged.compute_units = base.compute_units;
  if (!job.affinity) merged.affinity = base.affinity;
  return merged;
}

Result<> check_names(const resreq::Requirement& requirement, std::span<const Resource> resources) {
  if (requirement.select) NW_TRY(check_expression(*requirement.select, resources).within("select"));
  for (const resreq::Order::Key& key : requirement.order.keys)
    NW_TRY(declared_resource(key.resource, resources).within("order"));
  for (const Reservations& reservations : requirement.rusage.alternatives) {
    for (const Reservation& each : reservations) {
      const std::size_t position = NW_TRY(declared_resource(each.resource, resources).within("rusage"));
      if (resources[position].type != Resource::Type::numeric)
        return fail("rusage: {} is not a number, so it cannot be reserved", quote(each.resource));
    }
  }
  for (const std::string& name : requirement.same) NW_TRY(declared_resource(name, resources).within("same"));
  return Ok{};
}

Result<> check_names(const resreq::Requirement& requirement, const Cluster& cluster) {
  if (requirement.compute_units && !requirement.compute_units->type.empty())
    NW_TRY(cluster.unit_level(requirement.compute_units->type).within("cu"));
  return check_names(requirement, cluster.resources);
}

}  // namespace nodeward::config
