// The parts of a text report that need no call stacks.
#pragma once

#include "profiler/format/summary.h"
#include "support/table.h"

namespace allocswap {

inline constexpr const char* kOwnMallocTitle = "its own malloc, not counted";

// The whole report of --stats.
std::string stats_report(const RunSummary& summary, const Style& style);

// The command, who served malloc, the totals and the memory, a line each.
std::string summary_lines(const RunSummary& summary, const Style& style);
// "12.3M allocations (4.10M a second), 1.20 GiB, half of them 32 B or less"
std::string allocation_sentence(const Counts& counts, double seconds);
// The busiest programs, at most `rows`. Processes that run the same program share a row if there are many.
Table process_table(const RunSummary& summary, size_t rows);
// What to try, if one of them is a runtime with a heap of its own.
std::optional<std::string> advice_on_own_heap(const std::vector<ProcessSummary>& processes);
// What was lost or left out, a sentence each.
Strings caveats(const RunSummary& summary);
// "<= 64 B"
std::string size_class_label(size_t index);

}  // namespace allocswap
