// Whether runs end by the clock, so that a faster variant does more in place of ending sooner.
#pragma once

#include "launcher/measure/comparison.h"

namespace allocswap {

// The judgement, from all the evidence so far: the word of a load tool, its counts, what lockstep showed, and
// the times.
bool has_fixed_length(const Comparison& comparison);

// What lockstep can show. A program that watches the clock ends on time, however few turns it was given.
bool did_less_work(const RunResult& in_turns, const RunResult& alone);
bool ended_on_time_with_less_work(const RunResult& in_turns, const RunResult& alone);

}  // namespace allocswap
