// Wasteful patterns in a profile.
#pragma once

#include "profiler/analysis/hot_spots.h"

namespace allocswap {

struct Finding {
  enum Kind { kLargeBlocks, kHeldMemory, kReallocGrowth, kTemporaries };

  Kind kind;
  const HotSpot* spot = nullptr;
  const TimelinePoint* moment = nullptr;  // In place of a spot, for kHeldMemory.
};

std::vector<Finding> find_problems(const Profile& profile, const std::vector<HotSpot>& spots);

}  // namespace allocswap
