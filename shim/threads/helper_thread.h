// The thread that does the work of +trim and +prefault.
#pragma once

namespace allocswap::shim {

// False if the settings need no helper. The rest then does nothing.
bool configure_helper_thread();
void start_helper_thread();
// False if it was not running.
bool stop_helper_thread();
void forget_parents_helper();
// Safe inside an allocator, and before the thread has started.
void wake_helper_thread();

}  // namespace allocswap::shim
