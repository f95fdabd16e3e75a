// The bodies that several entry points share, with glibc's behaviour at the edges.
#pragma once

#include <cerrno>
#include <cstdlib>

#include "shim/backend.h"
#include "shim/observer.h"

namespace allocswap::shim {

[[gnu::always_inline]] inline void* allocate(size_t size) {
  return Observer::allocated(recording::kMalloc, backend.malloc(size), size);
}

[[gnu::always_inline]] inline void* allocate_zeroed(size_t count, size_t size) {
  return Observer::allocated(recording::kCalloc, backend.calloc(count, size), count * size);
}

[[gnu::always_inline]] inline void release(void* block) {
  Observer::release(recording::kFree, block, backend.free);
}

[[gnu::always_inline]] inline void* resize(recording::AllocatingFunction function, void* block, size_t size) {
  if (block == nullptr) return Observer::allocated(function, backend.realloc(nullptr, size), size);
  if (size == 0) [[unlikely]] {
    Observer::release(recording::kReallocFree, block, backend.free);
    return nullptr;
  }
  Observer::Resize observed(block, size, backend.malloc_usable_size);
  return observed.finish(function, backend.realloc(block, size));
}

// Rounds `alignment` up to a power of two, as glibc's memalign does.
inline void* allocate_aligned_by(int (*posix)(void**, size_t, size_t), size_t alignment, size_t size) {
  void* block = nullptr;
  const int error =
      alignment > SIZE_MAX / 2 + 1 ? EINVAL : posix(&block, std::bit_ceil(alignment < 16 ? 16 : alignment), size);
  if (error != 0) errno = error;
  return error == 0 ? block : nullptr;
}

inline void* allocate_aligned(size_t alignment, size_t size) {
  if (!backend.resolved) resolve_backend();
  // A program with its own posix_memalign will free this block itself, so it must come from there.
  return allocate_aligned_by(backend.program_aligns ? ::posix_memalign : backend.posix_memalign, alignment, size);
}

}  // namespace allocswap::shim
