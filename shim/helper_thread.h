// The one thread of ours in a program, for +trim and +prefault. Each forked child gets its own.
#pragma once

namespace allocswap::shim {

// `trim_milliseconds` is 0 for no trimming.
void start_helper_thread(long trim_milliseconds, bool prefaults);
// Safe inside an allocator, and before the thread has started.
void wake_helper_thread();

}  // namespace allocswap::shim
