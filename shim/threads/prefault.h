// +prefault: the kernel zeroes a fresh huge page at its first use. Another core can do that ahead of time.
#pragma once

namespace allocswap::shim {

// From now on, follows what the allocator maps on huge pages. Call it before the allocator starts.
void watch_heap();
// In a forked child, which has none of its parent's threads.
void watch_heap_afresh();
// The rest is for the helper thread, which calls this first.
void prepare_to_fault_ahead();
// Faults in what is due, and returns the milliseconds until it should be called again.
long fault_heap_ahead(long milliseconds_now);

}  // namespace allocswap::shim
