// malloc_trim, mallinfo and malloc_stats, in terms of the allocator in use.
#pragma once

#include <cstddef>

namespace allocswap::shim {

// Call it at start-up: later, a lookup could meet a loader lock that was held across a fork.
void find_controls();
// Returns as malloc_trim does.
int release_free_memory(size_t pad);
// jemalloc's. Stopping waits for their end.
void switch_background_threads(bool runs);

}  // namespace allocswap::shim
