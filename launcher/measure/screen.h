// The first stage: a few rounds of many specs, to find the one that is worth confirming. After the
// openings, the leader plays every round, beside the specs that could still beat it.
#pragma once

#include "launcher/measure/step.h"

namespace allocswap {

// It ends when there is no time, or nothing left to learn.
Step next_in_screen(const Comparison& comparison, const Candidates& candidates, const Costs& costs);

// The specs that are rows already, in their order if the user named them.
Candidates listed_candidates(const Comparison& comparison);

}  // namespace allocswap
