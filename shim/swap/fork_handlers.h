// Has fork take the allocator's locks as it takes those of glibc's: after every other lock, and only in a
// process that has threads.
#pragma once

#include "shim/loader/loaded_object.h"

namespace allocswap::shim {

// Before the allocator starts, and before any library has registered handlers of its own.
void take_over_fork_handlers();
// For the libc of another namespace, which has a list of its own.
void add_fork_handlers_to(const LoadedObject& libc);

}  // namespace allocswap::shim
