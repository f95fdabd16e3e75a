#pragma once

#include <sys/mman.h>

#include <cerrno>
#include <cstddef>

namespace allocswap::shim {

inline constexpr size_t kHugePage = size_t{2} << 20;

constexpr size_t whole_huge_pages(size_t size) { return (size + kHugePage - 1) & ~(kHugePage - 1); }

inline void advise_huge_pages(void* start, size_t size) {
  const int saved_errno = errno;
  madvise(start, size, MADV_HUGEPAGE);
  errno = saved_errno;
}

}  // namespace allocswap::shim
