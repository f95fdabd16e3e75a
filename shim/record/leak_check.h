// Under --leaks, a process waits on its way out until the launcher has read its memory.
#pragma once

namespace allocswap::shim {

// Call it before libc registers the destructors of libraries, so that the wait comes after those.
void prepare_leak_check();
// What to start in place of the program's main.
void* main_for_leak_check(void* programs_main);

}  // namespace allocswap::shim
