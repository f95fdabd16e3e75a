// Built twice, with the same layout and another PLUGIN_FUNCTION.
#include <new>
#include <stdexcept>

#include "check.h"

namespace {
thread_local int calls = 0;
}

extern "C" [[gnu::noinline]] void* PLUGIN_FUNCTION() { return opaque(malloc(7777)); }

extern "C" void* plugin_entry() {
  try {
    opaque(operator new(opaque(SIZE_MAX / 2 - ++calls)));
  } catch (const std::bad_alloc&) {
    return opaque(PLUGIN_FUNCTION());
  }
  std::abort();
}
