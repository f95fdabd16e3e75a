// Timing runs: one alone, or several in turn, a slice at a time.
#pragma once

#include "launcher/compare/executor.h"
#include "launcher/process/kept_run.h"

namespace allocswap {

// The mean length of a slice. docs/measuring.md says how it was chosen.
inline constexpr double kDefaultSlice = 0.010;

// True if it ended in time. Throws on an interruption.
bool wait_for_end(const KeptRun& run, double seconds);
// Ends the run, and gives all but its time.
RunResult collect(KeptRun& run);

RunResult run_to_end(const KeepRequest& request, double timeout);
// Slices are in proportion to the expected times, so that all runs end together.
std::vector<RunResult> run_in_turns(const std::vector<KeepRequest>& requests,
                                    const std::vector<Entrant>& entrants, double slice);

}  // namespace allocswap
