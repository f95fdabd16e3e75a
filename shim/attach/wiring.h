// Leads a running program's calls through the hooks, and back. It writes to the loader's tables, never to
// code.
#pragma once

#include <optional>

#include "shim/loader/loaded_object.h"

namespace allocswap::shim {

// Finds what each hook is to call. Gives the file that defines malloc, unless we do not know that allocator.
std::optional<LoadedObject> choose_functions();
void rewire(bool through_hooks);
// Another preload's wrapper of a function that the recorder calls, such as libfaketime's, may allocate.
void call_libc_directly();

}  // namespace allocswap::shim
