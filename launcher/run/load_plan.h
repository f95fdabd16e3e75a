#pragma once

#include <cstddef>

namespace allocswap {

// The loads that each server gets between its start and its stop.
struct LoadPlan {
  size_t warmups = 0;
  size_t loads = 1;
  double slice = 0;              // All loads run in turns of this length. With 0, each runs whole.
  bool adds_whole_load = false;  // For its latency, which slices distort.
  double soak = 0;  // In place of the above: all loads run at once, again and again for this long.
};

}  // namespace allocswap
