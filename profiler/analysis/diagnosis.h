// Why a program's memory is large, or growing.
#pragma once

#include "profiler/analysis/hot_spots.h"
#include "profiler/analysis/rise.h"
#include "profiler/format/memory_parts.h"

namespace allocswap {

struct Cause {
  enum Kind { kLeak, kOutsideMalloc, kHeldMemory, kGrowing, kFilePages };
  // Why growth is not called a leak.
  enum Doubt { kNone, kNeverPaused, kSlowing, kUneven, kShortRun, kWentIdle, kNoSiteHistory };

  Kind kind;
  double bytes = 0;  // What it amounts to at the end.
  std::optional<Rise> rise = {};
  std::optional<HotSpot> spot = {};
  bool is_spread = false;  // The spot is only the largest of many.
  MemorySample::Part part = MemorySample::kLive;
  Doubt doubt = kNone;
  MemorySample moment = {};
  std::string file = {}, command = {};
  size_t runs = 1;  // In how many of several it was found.

  [[nodiscard]] bool rises_steadily() const { return rise && doubt != kUneven; }
};

struct Diagnosis {
  static constexpr size_t kFewestMoments = 5;  // For a trend.

  std::vector<Cause> causes;       // The gravest first.
  std::optional<MemoryParts> end;  // Before the program began to free its memory for the exit.
  size_t last_moment = 0;
  bool shows_trend = false;                          // The run was long enough.
  double lowest = 0, highest = 0;                    // Resident bytes in its second half.
  std::vector<std::pair<HotSpot, double>> mappings;  // With their resident bytes at the end. Largest first.
};

// `spots` are all of the profile's.
Diagnosis diagnose(const Profile& profile, const std::vector<HotSpot>& spots);
// For runs that are merged.
void merge(Diagnosis& sum, const Diagnosis& more);

}  // namespace allocswap
