#pragma once

#include "launcher/process/process_tree.h"
#include "profiler/analysis/summary.h"
#include "support/text.h"

namespace allocswap {

// Everything that a snapshot can tell by itself.
RunSummary summarise(const Snapshot& snapshot);
// What the processes that are still `living` hold.
double live_bytes_of(const Snapshot& snapshot, const std::vector<ProcessStatus>& living);

// Empty, or a sentence on a runtime whose own heap hides most allocations from malloc.
std::string own_heap_note(const RunSummary& summary, const Strings& command);

}  // namespace allocswap
