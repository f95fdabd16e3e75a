// Keeps a process's live bytes and their peak.
#pragma once

#include "profiler/capture/live_table.h"

namespace allocswap::capture {

// Adds this thread's unsettled bytes to the process's, with no lock. True if they were never more, since only
// then can the heap have a new peak without a new sample.
bool settle_given_bytes();
// Does that too. With those bytes, `sample` starts to be live if `sign` is 1,
// and ends if it is -1. Returns the live bytes. Call it under the heap lock, once the sample is in its site.
double settle_heap(const LiveBlock* sample = nullptr, int64_t given = 0, double sign = 0);
// In its place where every call is recorded. It needs no lock.
void add_exact_bytes(int64_t bytes);

}  // namespace allocswap::capture
