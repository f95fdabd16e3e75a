// What the entry points tell of each call. One build of the shim records, the others ignore it.
#pragma once

#ifdef ALLOCSWAP_RECORDS

#include "profiler/capture/observer.h"
#include "profiler/capture/sandbox.h"

namespace allocswap::shim {
using capture::Fit;
using Observer = capture::Observer;
}  // namespace allocswap::shim

#else

#include "profiler/capture/block_sizes.h"
#include "profiler/recording/layout.h"

namespace allocswap::shim {

using capture::Fit;

struct Observer {
  struct Resize {
    Resize(void* /*block*/, size_t /*size*/) {}
    template <Fit ItsFit = Fit::kUnknown>
    static void* finish(recording::AllocatingFunction /*function*/, void* block) {
      return block;
    }
  };
  struct Pause {};
  static bool counts_ahead(recording::AllocatingFunction /*function*/, size_t /*size*/,
                           bool /*replaces_block*/ = false) {
    return false;
  }
  template <Fit ItsFit = Fit::kUnknown>
  static void* allocated(recording::AllocatingFunction /*function*/, void* block, size_t /*size*/) {
    return block;
  }
  static void release(recording::FreeingFunction /*function*/, void* block, void (*free)(void*)) {
    free(block);
  }
};

}  // namespace allocswap::shim

#endif
