// Tells bytes that keep rising from those that level off, swing, or only seem to move.
#pragma once

#include <optional>
#include <vector>

#include "profiler/recording/snapshot.h"

namespace allocswap {

struct Curve {
  std::vector<double> seconds, bytes;  // Time rises strictly.
  double sample_bytes = 0;             // What one sample stands for, or 0 if the curve is exact.

  // Between its points it is straight.
  [[nodiscard]] double at(double time) const;
};

struct Rise {
  double since = 0, until = 0;
  Estimate bytes;
  bool is_slowing = false;

  [[nodiscard]] Estimate rate() const {
    return {bytes.value / (until - since), bytes.variance / (until - since) / (until - since)};
  }
};

// A rise of at least `least` bytes that lasts to the curve's end.
std::optional<Rise> find_rise(const Curve& curve, double least);
// A rise in few or uneven steps, which was still going on or due for its next step at the end.
std::optional<Rise> find_leaps(const Curve& curve);

}  // namespace allocswap
