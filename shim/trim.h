// Giving free memory back to the kernel, on request and on a timer.
#pragma once

#include <cstddef>

namespace allocswap::shim {

// Finds the release call of the allocator in use. Call it at start-up: later, a lookup could meet a
// loader lock that was held across a fork.
void find_release_call();
// Returns as malloc_trim does.
int release_free_memory(size_t pad);
// Starts the timer thread, here and in each forked child.
void start_trimming(long milliseconds);

}  // namespace allocswap::shim
