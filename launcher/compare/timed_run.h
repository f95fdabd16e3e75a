// Waiting for one run, and reading what it used.
#pragma once

#include "launcher/compare/executor.h"
#include "launcher/process/kept_run.h"

namespace allocswap {

// True if it ended in time. Throws on an interruption.
bool wait_for_end(const KeptRun& run, double seconds);
// Ends the run, and gives all but its time.
RunResult collect(KeptRun& run);
RunResult collect_timed(KeptRun& run, double seconds, std::optional<double> timed_out_after);

RunResult run_to_end(const KeepRequest& request, double timeout);

}  // namespace allocswap
