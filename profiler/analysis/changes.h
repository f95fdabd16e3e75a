// What can be said of two runs.
#pragma once

#include "profiler/analysis/hot_spots.h"

namespace allocswap {

// As well as it is known. The peaks of several processes are summed, since their overlap is a matter of luck.
Estimate total_of(const Profile& profile, const SiteMetric& metric);

struct GrowthLimit {
  const SiteMetric* metric;
  double amount;
  bool is_share;

  // Only if the error bars leave no doubt.
  [[nodiscard]] bool is_exceeded(const Profile& newer, const Profile& base) const;
};

// A reason why a change may say nothing of the code.
struct Mismatch {
  enum Kind { kCommand, kBackend, kEnding, kDuration, kRuns, kCoverage, kUnnamedCode };

  Kind kind;
  std::string module = {};
};
std::vector<Mismatch> find_mismatches(const Profile& newer, const Profile& base,
                                      const std::vector<HotSpot>& spots);

}  // namespace allocswap
