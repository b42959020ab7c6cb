#include "agent/placement/units.hpp"

namespace nodeward::placement {

Filling fill_units(const Job& /*job*/, std::span<const Offer> /*offers*/) { return {}; }

}  // namespace nodeward::placement
