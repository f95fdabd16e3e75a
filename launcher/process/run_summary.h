#pragma once

#include "launcher/process/process_tree.h"
#include "profiler/analysis/summary.h"

namespace allocswap {

// Everything that a snapshot can tell by itself.
RunSummary summarise(const Snapshot& snapshot);
// What the processes that are still `living` hold.
double live_bytes_of(const Snapshot& snapshot, const std::vector<ProcessStatus>& living);

}  // namespace allocswap
