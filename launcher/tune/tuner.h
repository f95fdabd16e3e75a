// All of `tune`: shares the budget between the screen that picks a leader, and the rounds that confirm it.
#pragma once

#include "launcher/measure/rounds.h"
#include "launcher/tune/candidates.h"

namespace allocswap {

// Leaves only the confirmed rows and those that failed, or after an interruption the leader so far.
void tune(Comparison& comparison, Rounds& rounds, SearchSpace space);

}  // namespace allocswap
