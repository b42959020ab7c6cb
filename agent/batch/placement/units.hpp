// cu[]: counts what each compute unit could give, lets the policy choose among them, and fills their hosts.
#pragma once

#include "agent/batch/placement/filler.hpp"

namespace nodeward::placement {

struct Filling {
  std::vector<HostShare> shares;  // none: the job does not fit
  // Under same[], each kind of host is filled by itself. The filling with the lowest cost wins, compared from
  // the left.
  std::vector<std::int64_t> cost;
};

Filling fill_units(const PlacementInput& job, std::span<const Offer> offers);

}  // namespace nodeward::placement
