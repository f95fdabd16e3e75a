#pragma once

#include "profiler/analysis/perf_map.h"
#include "profiler/format/profile.h"

namespace allocswap {

// A profile whose code is known by file and offset, and so needs no binary to be read. Its sites are in the
// order of their stacks, from the root.
Profile make_raw_profile(Snapshot snapshot, RunSummary summary, const PerfMaps& perf_maps);

}  // namespace allocswap
