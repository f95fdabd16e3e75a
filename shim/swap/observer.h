// What the entry points tell of each call. One build of the shim records, the others ignore it.
#pragma once

#ifdef ALLOCSWAP_RECORDS

#include "profiler/capture/observer.h"
#include "profiler/capture/sandbox.h"

namespace allocswap::shim {
using Observer = capture::Observer;
}

#else

#include "profiler/recording/layout.h"

namespace allocswap::shim {

struct Observer {
  struct Resize {
    Resize(void* /*block*/, size_t /*size*/) {}
    static void* finish(recording::AllocatingFunction /*function*/, void* block) { return block; }
  };
  struct Pause {};
  static bool counts_ahead(recording::AllocatingFunction /*function*/, size_t /*size*/,
                           bool /*replaces_block*/ = false) {
    return false;
  }
  template <bool IsPlain = false>
  static void* allocated(recording::AllocatingFunction /*function*/, void* block, size_t /*size*/) {
    return block;
  }
  static void release(recording::FreeingFunction /*function*/, void* block, void (*free)(void*)) {
    free(block);
  }
};

}  // namespace allocswap::shim

#endif
