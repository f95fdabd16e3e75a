// Gives each program that this process starts the check that the command got.
#pragma once

#include "profiler/recording/layout.h"
#include "shim/children/child_environment.h"

namespace allocswap::shim {

// Call it before main, once all that reads our variables has done so. `recording` may be null.
void start_checking_children(recording::Header* recording);
// `path` starts at the descriptor `folder`. It leaves nothing behind, as a child of vfork must not.
Change check_child(int folder, const char* path, char* const* arguments, Variables variables);

}  // namespace allocswap::shim
