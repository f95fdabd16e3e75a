// What the user asked `tune` for.
#pragma once

#include <algorithm>
#include <cmath>

#include "launcher/backend/description.h"
#include "launcher/compare/comparison.h"

namespace allocswap {

struct Goal {
  Knob::Aim aim = Knob::kSpeed;
  double max_memory_bytes = INFINITY;
  double max_memory_growth = INFINITY;  // As a share of stock's peak.
  double max_slowdown = INFINITY;
  double budget = 300;
  size_t warmup = 0;

  // Stock must have had its lone run.
  [[nodiscard]] double memory_limit(const Row& stock) const {
    const double peak = stock.runs.empty() ? kPeakMemory.of(*stock.lone) : stock.typical(kPeakMemory);
    return std::min(max_memory_bytes, peak * (1 + max_memory_growth));
  }
  // The gain that a modifier must bring, to be worth its place in a spec.
  [[nodiscard]] double tolerance(double precision) const {
    return aim == Knob::kSpeed ? precision / 2 : 0.05;
  }
};

}  // namespace allocswap
