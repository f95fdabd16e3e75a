// A process may have a seccomp filter that kills it for a system call which our library makes, or which
// follows any stop.
#pragma once

#include <sys/types.h>

namespace allocswap {

// False if it has none beyond those that we run under too. It refuses one whose filters we could not read.
bool has_own_call_filters(pid_t process);
// For a thread that we have stopped.
bool filters_allow_visit(pid_t thread);

}  // namespace allocswap
