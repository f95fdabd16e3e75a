#pragma once

#include <sys/mman.h>

#include <cstddef>

#include "kernel/keep_errno.h"
#include "processor/processor.h"

namespace allocswap::shim {

inline void advise_huge_pages(void* start, size_t size) {
  const KeepErrno keep_errno;
  madvise(start, size, MADV_HUGEPAGE);
}

}  // namespace allocswap::shim
