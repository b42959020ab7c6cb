#include "agent/lsf/resreq/requirement.hpp"

#include "agent/base/text.hpp"
#include "agent/lsf/resreq/sections.hpp"

namespace nodeward::resreq {
namespace {

Error duplicate(const Section& section) {
  return section.body.error_at(section.start,
                               formatted("duplicate section: a second {}", to_string(section.kind)));
}

template <typename T>
Result<> parse_once(Section& section, std::optional<T>& value, Result<T> (*parse)(Scanner&)) {
  if (value) return duplicate(section);
  value = NW_TRY(parse(section.body));
  return Ok{};
}

Result<> add_section(Section& section, Requirement& requirement, std::optional<Expression>& select) {
  switch (section.kind) {
    case SectionKind::select:
      return parse_once(section, select, parse_select);
    case SectionKind::order:
      return parse_order(section.body, requirement.order);
    case SectionKind::rusage:
      return parse_rusage(section.body, requirement.rusage);
    case SectionKind::span:
      return parse_once(section, requirement.span, parse_span);
    case SectionKind::same:
      return parse_same(section.body, requirement.same);
    case SectionKind::cu:
      return parse_once(section, requirement.compute_units, parse_compute_units);
    case SectionKind::affinity:
      break;
  }
  return parse_once(section, requirement.affinity, parse_affinity);
}

}  // namespace

Result<Requirement> parse_requirement(std::span<const std::string> texts) {
  Requirement requirement;
  for (const std::string& text : texts) {
    std::optional<Expression> select;
    for (Section& section : NW_TRY(split_sections(text))) NW_TRY(add_section(section, requirement, select));
    if (select)
      requirement.select =
          requirement.select ? both(std::move(*requirement.select), std::move(*select)) : std::move(*select);
  }
  return requirement;
}

std::string to_string(const Requirement& requirement) {
  std::vector<std::string> sections;
  const auto add = [&](SectionKind kind, const std::string& body) {
    if (!body.empty()) sections.push_back(formatted("{}[{}]", to_string(kind), body));
  };
  const auto text_of = [](const auto& section) { return section ? to_string(*section) : std::string{}; };
  add(SectionKind::select, text_of(requirement.select));
  add(SectionKind::order, to_string(requirement.order));
  add(SectionKind::rusage, to_string(requirement.rusage));
  add(SectionKind::span, text_of(requirement.span));
  add(SectionKind::same, join(requirement.same, ":"));
  add(SectionKind::cu, text_of(requirement.compute_units));
  add(SectionKind::affinity, text_of(requirement.affinity));
  return join(sections, " ");
}

Result<BindingRequirement> parse_binding_requirement(std::span<const std::string> texts, const Warn& warn,
                                                     bool is_memory_bound) {
  BindingRequirement wanted;
  std::vector<Scanner> reservations;
  for (const std::string& text : texts) {
    for (Section& section : NW_TRY(split_sections(text))) {
      if (section.kind == SectionKind::affinity) NW_TRY(parse_once(section, wanted.affinity, parse_affinity));
      if (section.kind == SectionKind::rusage) reservations.push_back(section.body);
      // A bare "core(2)" is a forgotten affinity[], and must not run unbound in silence.
      if (section.bare) NW_TRY(parse_select(section.body));
    }
  }
  if (!is_memory_bound && (!wanted.affinity || wanted.affinity->membind != MemoryPolicy::localonly))
    return wanted;

  for (Scanner& body : reservations) {
    Rusage rusage;
    if (const Result<> parsed = parse_rusage(body, rusage); !parsed) {
      warn("rusage plays no part in choosing a node: " + parsed.error().message);
      continue;
    }
    for (const Reservation& each : rusage.alternatives.front()) {
      if (each.resource == "mem") wanted.memory = each;
    }
  }
  return wanted;
}

}  // namespace nodeward::resreq
