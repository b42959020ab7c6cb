#include "agent/lsf/resreq/rusage.hpp"

#include <array>

#include "agent/base/text.hpp"

namespace nodeward::resreq {
namespace {

using Reservations = std::vector<Reservation>;

constexpr auto kMethods = std::to_array<std::string_view>({"job", "host", "task"});
constexpr std::size_t kMaxAlternatives = 256;
constexpr std::size_t kMaxResources = 256;

Result<std::chrono::seconds> parse_duration(Scanner& scanner) {
  const std::string_view token = leading_token(scanner.rest());
  const std::size_t digits = std::min(token.find_first_not_of("0123456789"), token.size());
  const auto count = parse_integer<int>(token.substr(0, digits));
  const std::string unit = lower(token.substr(digits));
  if (!count || (!unit.empty() && unit != "s" && unit != "m" && unit != "h")) {
    return scanner.expected("a duration: whole minutes, or a whole number with s, m or h");
  }
  scanner.advance(token.size());
  return std::chrono::seconds{*count} * (unit == "s" ? 1 : unit == "h" ? 3600 : 60);
}

Result<Reservation> parse_amount(Scanner& scanner, std::string resource) {
  const std::string_view token = leading_token(scanner.rest());
  const auto amount = parse_quantity(token);
  if (!amount) return scanner.expected("an amount, such as 10 or 4GB");
  scanner.advance(token.size());
  Reservation reservation{.resource = std::move(resource), .amount = *amount};
  if (scanner.accept("/"))
    reservation.per =
        static_cast<Reservation::Per>(NW_TRY(scanner.keyword("a reservation method", kMethods)));
  return reservation;
}

// `duration` and `decay` belong to the whole group before them.
Result<> parse_timing(Scanner& scanner, std::size_t start, std::string_view name,
                      std::span<Reservation> group) {
  if (group.empty())
    return scanner.error_at(start, formatted("{} must follow a resource, joined by `:`", name));
  if (name == "duration" ? group.front().duration.has_value() : group.front().decays.has_value()) {
    return scanner.error_at(start, formatted("{} is given twice", name));
  }
  static constexpr auto kDecays = std::to_array<std::string_view>({"0", "1"});
  if (name == "duration") {
    const std::chrono::seconds duration = NW_TRY(parse_duration(scanner));
    for (Reservation& each : group) each.duration = duration;
  } else {
    const bool decays = NW_TRY(scanner.keyword("a decay", kDecays)) == 1;
    for (Reservation& each : group) each.decays = decays;
  }
  return Ok{};
}

bool reserves(const Reservations& reservations, const std::string& resource) {
  return std::ranges::find(reservations, resource, &Reservation::resource) != reservations.end();
}

Result<Reservations> parse_alternative(Scanner& scanner, const Rusage& earlier) {
  Reservations reservations;
  std::size_t group_start = 0;
  while (true) {
    const std::size_t start = scanner.position();
    std::string name = NW_TRY(scanner.resource_name());
    NW_TRY(scanner.expect("="));
    if (scanner.rest().starts_with('('))
      return scanner.unsupported_at(scanner.position(), "multi-phase reservations");
    const auto has_it = [&](const Reservations& each) { return reserves(each, name); };
    if (name == "duration" || name == "decay") {
      NW_TRY(parse_timing(scanner, start, name, std::span{reservations}.subspan(group_start)));
    } else if (has_it(reservations) || std::ranges::any_of(earlier.alternatives, has_it)) {
      return scanner.error_at(start, formatted("{} is reserved twice", quote(name)));
    } else if (reservations.size() == kMaxResources) {
      return scanner.error_at(start, formatted("more than {} resources", kMaxResources));
    } else {
      // Real scripts start a new group with ":" too, after the last one's timing.
      if (!reservations.empty() && (reservations.back().duration || reservations.back().decays))
        group_start = reservations.size();
      reservations.push_back(NW_TRY(parse_amount(scanner, std::move(name))));
    }
    if (scanner.accept(",")) {
      group_start = reservations.size();
    } else if (!scanner.accept(":")) {
      return reservations;
    }
  }
}

std::string reservation_text(const Reservation& reservation) {
  std::string text = formatted("{}={}", reservation.resource, to_string(reservation.amount));
  if (reservation.per) text += formatted("/{}", kMethods.at(static_cast<std::size_t>(*reservation.per)));
  if (reservation.duration) {
    const auto seconds = reservation.duration->count();
    const auto [divisor, unit] = seconds % 3600 == 0 ? std::pair{3600, 'h'}
                                 : seconds % 60 == 0 ? std::pair{60, 'm'}
                                                     : std::pair{1, 's'};
    text += formatted(":duration={}{}", seconds / divisor, unit);
  }
  if (reservation.decays) text += *reservation.decays ? ":decay=1" : ":decay=0";
  return text;
}

}  // namespace

Result<> parse_rusage(Scanner& scanner, Rusage& rusage) {
  // Each earlier alternative is combined with each new one.
  const std::vector<Reservations> earlier =
      rusage.alternatives.empty() ? std::vector<Reservations>(1) : rusage.alternatives;
  std::vector<Reservations> added;
  do {
    if ((added.size() + 1) * earlier.size() > kMaxAlternatives) {
      return scanner.error_at(scanner.position(), formatted("more than {} alternatives", kMaxAlternatives));
    }
    added.push_back(NW_TRY(parse_alternative(scanner, rusage)));
  } while (scanner.accept("||"));
  NW_TRY(scanner.expect_end("`,`, `:`, `||`"));

  rusage.alternatives.clear();
  for (const Reservations& first : earlier) {
    for (const Reservations& second : added) {
      Reservations& joined = rusage.alternatives.emplace_back(first);
      joined.insert(joined.end(), second.begin(), second.end());
      if (joined.size() > kMaxResources)
        return scanner.error_at(scanner.position(), formatted("more than {} resources", kMaxResources));
    }
  }
  return Ok{};
}

std::string to_string(const Rusage& rusage) {
  std::vector<std::string> alternatives;
  for (const Reservations& reservations : rusage.alternatives) {
    std::vector<std::string> texts;
    std::ranges::transform(reservations, std::back_inserter(texts), reservation_text);
    alternatives.push_back(join(texts, ", "));
  }
  return join(alternatives, " || ");
}

}  // namespace nodeward::resreq
