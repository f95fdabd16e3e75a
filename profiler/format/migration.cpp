#include "profiler/format/migration.h"

#include <algorithm>

namespace allocswap {

// Format 1 has no moments. What its heap has fallen by since the peak, and is still resident, is taken as
// held.
void migrate(Profile& profile, int version) {
  profile.has_allocation_history = version >= 3;
  if (!profile.moments.empty()) return;
  profile.has_site_history = false;
  const double peak = profile.peak().value;
  const size_t points = profile.timeline.size(), wanted = std::min(points, kMostMoments);
  for (size_t index = 1; index <= wanted; ++index) {
    const auto [seconds, live, resident] = profile.timeline[index * points / wanted - 1];
    if (!profile.moments.empty() && seconds <= profile.moments.back().seconds) continue;
    MemorySample moment{.seconds = seconds, .live_bytes = live, .given_bytes = live};
    moment.parts[MemorySample::kHeld] = std::max(std::min(peak, resident) - live, 0.0);
    moment.parts[MemorySample::kUnknown] = resident - moment.parts[MemorySample::kHeld];
    profile.moments.push_back(moment);
  }
}

}  // namespace allocswap
