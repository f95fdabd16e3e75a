// Judging: pure functions from what was measured to what to do.
#pragma once

#include "launcher/measure/comparison.h"

namespace allocswap {

struct Recommendation {
  enum Kind {
    kProven,
    kUnconfirmed,  // A search was interrupted.
    // From here on, the choice is stock.
    kNothingMeasured,
    kOnlyCommands,
    kTiedToAllocator,
    kNoBackendRan,
    kOverMemoryLimit,
    kGainCostsTooMuch,
    kBarelyAllocates,
    kNoGainShown,
    kNoGain,
  };
  // Where a gain in speed came from. With none of these, the program waited less.
  struct Causes {
    bool fewer_faults = false, less_system_time = false, less_user_time = false;
  };

  Kind kind = kNothingMeasured;
  const Row* choice = nullptr;
  const Row* fastest = nullptr;  // Null unless a row is shown to be faster.
  const Row* leanest = nullptr;
  std::optional<Causes> causes = {};
  double rounds_to_settle = 0;
  bool huge_pages_are_costly = false;
  bool may_gain_less_after_a_pause = false;
  bool makes_many_library_calls = false;
};

Recommendation recommend(const Comparison& comparison);

// What a `gain` on the goal's metric is worth, once the spec's length is paid for. Both are logarithms.
double worth_of(double gain, const Spec& spec, const Goal& goal);
bool fits_in_memory(const Row& row, const Comparison& comparison);
// NaN if the baseline was not counted.
double calls_per_second(const Row& baseline);

}  // namespace allocswap
