// Tells bytes that keep rising from those that level off, swing, or only seem to move.
#pragma once

#include <optional>

#include "profiler/recording/snapshot.h"
#include "support/curve.h"

namespace allocswap {

struct Rise {
  double since = 0, until = 0;
  Estimate bytes;
  bool is_slowing = false;

  [[nodiscard]] Estimate rate() const {
    return {bytes.value / (until - since), bytes.variance / (until - since) / (until - since)};
  }
};

// A smaller one is lost in the wandering of so much resident memory.
inline double least_rise_beside(double resident_bytes) { return resident_bytes / 500; }

// A rise of at least `least` bytes that lasts to the curve's end.
std::optional<Rise> find_rise(const Curve& curve, double least);
// A rise in few or uneven steps, which was still going on or due for its next step at the end.
std::optional<Rise> find_leaps(const Curve& curve);

}  // namespace allocswap
