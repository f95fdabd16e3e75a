// Wasteful patterns in a profile.
#pragma once

#include "profiler/analysis/hot_spots.h"

namespace allocswap {

struct Finding {
  enum Kind { kLargeBlocks, kReallocGrowth, kTemporaries };
  static constexpr std::array kNames{"large-blocks", "realloc-growth", "temporaries"};

  Kind kind;
  const HotSpot* spot = nullptr;
};

std::vector<Finding> find_problems(const Profile& profile, const std::vector<HotSpot>& spots);

}  // namespace allocswap
