// Signs that the runs do not measure the work that the user meant.
#pragma once

#include "launcher/measure/comparison.h"

namespace allocswap {

// Thrown, since all that could be timed is the command doing nothing.
struct FirstRunDiffers {
  double first_seconds, second_seconds;
};
// True if `second` did far less than `first`, and a cold disk does not explain that.
bool skips_the_work(const RunResult& first, const RunResult& second);
struct Pitfall {
  enum Kind {
    kFixedLength,  // `amount` is that length.
    kMostlyWaits,  // The share of its time that it computes.
    kTooShort,     // Its time.
    kIdleServer,   // The load does not seem to reach it.
    kLeavesWork,   // Processes outlive the command.
    kAlwaysFails,  // Its exit code.
    kRunsChange,   // The last runs' time, as a multiple of the first ones'.
  };

  Kind kind;
  double amount = 0;
};
std::vector<Pitfall> find_pitfalls(const Comparison& comparison);

}  // namespace allocswap
