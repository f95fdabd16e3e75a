// What is particular to comparing servers: the figures to judge by, and the loads of a round.
#pragma once

#include "launcher/measure/comparison.h"

namespace allocswap {

// Adds the figures that the baseline's first two runs show to be there, and puts the deciding one first.
void choose_server_metrics(Comparison& comparison, const RunResult& first, const RunResult& second);
// For a load that gives no count of its requests, only its times show whether it ends by the clock. Call it
// after each round.
void watch_load_length(Comparison& comparison);
// True if slices would distort a figure that was asked for.
bool needs_whole_loads(const Comparison& comparison);
// The same for every round of one schedule, so that all rounds weigh alike.
LoadPlan plan_loads(const Comparison& comparison);

}  // namespace allocswap
