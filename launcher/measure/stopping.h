// When a row has had rounds enough.
#pragma once

#include "launcher/measure/rounds.h"

namespace allocswap {

// Rounds against the baseline, until the intervals are narrow enough or the budget is nearly spent.
void settle(Comparison& comparison, Rounds& rounds, const Rows& all, size_t least_rounds);
// All of `compare`.
void compare_all(Comparison& comparison, Rounds& rounds);

}  // namespace allocswap
