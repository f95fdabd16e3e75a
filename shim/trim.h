// Giving free memory back to the kernel on a timer.
#pragma once

namespace allocswap::shim {

// Starts the timer thread, here and in each forked child.
void start_trimming(long milliseconds);

}  // namespace allocswap::shim
