// What a server's memory curve says: where it settles, and whether it does.
#pragma once

#include "launcher/measure/statistics.h"
#include "launcher/run/run_result.h"

namespace allocswap {

// Both are of the second half of the time under load, since the first is spent warming up.
Mean memory_level(const MemoryHistory& history);
// In bytes an hour. There must be a run, and each must have a history.
Mean memory_growth(const std::vector<RunResult>& runs);

// True if a server's figures say nothing of where it settles: it was still rising, and gave nothing back. A
// soak has its growth to tell that.
bool ended_on_the_way_up(const RunResult& run);

// True if in most runs it was still rising when the load ended.
bool is_still_growing(const std::vector<RunResult>& runs);

}  // namespace allocswap
