#pragma once

#include <cstddef>

namespace allocswap {

// The loads that each server gets between its start and its stop.
struct LoadPlan {
  size_t warmups = 0;
  size_t loads = 1;
  double slice = 0;        // All loads run in turns of this length. With 0, each runs whole.
  size_t whole_loads = 0;  // These come last, and only give the latency, which slices distort.
  double soak = 0;  // In place of a count: the loads repeat for this long. Without slices, they run at once.
  size_t reference = 0;  // A soak is pointless once this server has failed.
};

}  // namespace allocswap
