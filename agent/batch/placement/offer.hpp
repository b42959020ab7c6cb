// What a host that has passed every test of its own could give the job.
#pragma once

#include <cstdint>

namespace nodeward::placement {

// Small, and with all that the later steps need, so that they do not fetch thousands of hosts again.
struct Offer {
  std::uint32_t host = 0;
  std::uint32_t unit = 0;  // its finest, under cu[]
  int slots = 0;           // lowered when the planner finds room for fewer tasks
  int proven = 0;          // tasks known to fit
  int tile = 0;            // under span[ptile]; 0: none
  int preference = 0;
  std::uint32_t row = 0;  // where a SortedOffers keeps its sort keys
  bool is_first = false;
};

}  // namespace nodeward::placement
