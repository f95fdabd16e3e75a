// A process may have a seccomp filter that kills it for a system call which our library makes.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "support/text.h"

namespace allocswap {

// False if it has none beyond those that we run under too.
bool has_own_call_filters(pid_t process);
// Of a thread that we have stopped. Empty if the kernel does not show them to us.
std::optional<Strings> read_call_filters(pid_t thread);
// Tries them on a process of our own.
bool would_survive(const Strings& filters);

}  // namespace allocswap
