#pragma once

#include <sys/mman.h>

#include <cstddef>

#include "profiler/capture/keep_errno.h"

namespace allocswap::shim {

inline constexpr size_t kHugePage = size_t{2} << 20;

constexpr size_t whole_huge_pages(size_t size) { return (size + kHugePage - 1) & ~(kHugePage - 1); }

inline void advise_huge_pages(void* start, size_t size) {
  const KeepErrno keep_errno;
  madvise(start, size, MADV_HUGEPAGE);
}

}  // namespace allocswap::shim
