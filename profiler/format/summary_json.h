#pragma once

#include "profiler/format/memory_parts.h"
#include "profiler/format/summary.h"
#include "support/json.h"

namespace allocswap {

// The fields that --stats, reports and saved profiles share.
Json summary_to_json(const RunSummary& summary);
// Throws nlohmann's exceptions on a missing field or a wrong type.
// Without its processes, which are read one at a time.
RunSummary summary_from_json(const Json& json);
ProcessSummary process_from_json(const Json& json);
Json parts_to_json(const std::optional<MemoryParts>& known);
void add_heap_totals(const Estimate& peak, const Estimate& leaked, Json& totals);
// `allocations`, `frees` and `allocated_bytes`.
Json totals_to_json(const Counts& counts);

}  // namespace allocswap
