// Puts libunwind behind the fast unwinder, in such a way that the program cannot notice it.
#pragma once

#include "profiler/capture/private_memory.h"

namespace allocswap::shim {

// Call it at start-up: inside malloc, loading a library could deadlock. Without libunwind it does nothing.
void load_libunwind();
void visit_memory_of_libunwind(capture::VisitMemory visit);

}  // namespace allocswap::shim
