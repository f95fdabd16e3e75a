#pragma once

#include <sys/mman.h>

#include <cstddef>

#include "processor/processor.h"
#include "profiler/capture/keep_errno.h"

namespace allocswap::shim {

inline void advise_huge_pages(void* start, size_t size) {
  const KeepErrno keep_errno;
  madvise(start, size, MADV_HUGEPAGE);
}

}  // namespace allocswap::shim
