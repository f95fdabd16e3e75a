// Timing runs: several in turn, a slice at a time.
#pragma once

#include "launcher/compare/executor.h"
#include "launcher/process/kept_run.h"

namespace allocswap {

// The mean length of a slice. docs/measuring.md says how it was chosen.
inline constexpr double kDefaultSlice = 0.010;

// Slices are in proportion to the expected times, so that all runs end together.
std::vector<RunResult> run_in_turns(const std::vector<KeepRequest>& requests,
                                    const std::vector<Entrant>& entrants, double slice);

}  // namespace allocswap
