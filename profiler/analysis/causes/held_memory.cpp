// Memory that the program has freed and the allocator keeps.
#include <algorithm>

#include "profiler/analysis/causes/evidence.h"

namespace allocswap {

// It must have lasted: most allocators return memory only after a moment.
std::vector<Lead> find_held_memory(const Evidence& evidence) {
  const MemorySample& end = evidence.end();
  const double since = end.seconds - std::clamp(0.15 * end.seconds, 0.2, 2.0);
  for (auto moment = evidence.moments.rbegin();
       moment != evidence.moments.rend() && !evidence.profile.is_filtered; ++moment) {
    if (moment->parts[MemorySample::kHeld] < std::max(kLeastToExplain, 0.3 * moment->resident())) break;
    if (moment->seconds <= since) return {{{Cause::kHeldMemory, end.parts[MemorySample::kHeld]}}};
  }
  return {};
}

}  // namespace allocswap
