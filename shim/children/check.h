// Gives each program that this process starts the check that the command got.
#pragma once

#include "profiler/recording/layout.h"
#include "shim/children/child_environment.h"

namespace allocswap::shim {

// Call it before main, once all that reads our variables has done so. `recording` may be null.
void start_checking_children(recording::Header* recording);
// False under a filter of the program's own that could kill it, or its child, for one of our calls. The
// child's shim would know nothing of that filter.
bool can_check_children();
// In place of the check. It makes no system call.
Change leave_out_of_sandbox(const char* name, Variables variables);

// True if the file is missing, or may not be used in that way.
bool is_refused(int folder, const char* path, int access);
// For the shell that libc starts with our own environment.
Change check_shell();
// `path` starts at the descriptor `folder`. It leaves nothing behind, as a child of vfork must not.
Change check_child(int folder, const char* path, char* const* arguments, Variables variables);

}  // namespace allocswap::shim
