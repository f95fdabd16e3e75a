#pragma once

#include "profiler/analysis/hot_spots.h"

namespace allocswap {

struct Finding {
  std::string kind;
  std::string evidence;
  std::string advice;
};

std::vector<Finding> find_problems(const Profile& profile, const std::vector<HotSpot>& spots);

}  // namespace allocswap
