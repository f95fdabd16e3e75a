// Timing runs: several in turn, a slice at a time.
#pragma once

#include "launcher/run/monitored_run.h"
#include "launcher/run/run_result.h"

namespace allocswap {

// The mean length of a slice. docs/measuring.md says how it was chosen.
inline constexpr double kDefaultSlice = 0.010;

// Slices are in proportion to the expected times, so that all runs end together.
std::vector<RunResult> run_in_turns(const std::vector<RunPlan>& plans,
                                    const std::vector<double>& expected_seconds, double slice);

}  // namespace allocswap
