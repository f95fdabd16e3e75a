// The bodies that several entry points share, with glibc's behaviour at the edges.
#pragma once

#include <cerrno>
#include <cstdlib>

#include "shim/swap/backend.h"
#include "shim/swap/observer.h"

namespace allocswap::shim {

// Some allocators refuse an absurd size without setting errno.
[[gnu::always_inline]] inline void* or_out_of_memory(void* block) {
  if (block == nullptr) [[unlikely]]
    errno = ENOMEM;
  return block;
}

[[gnu::always_inline]] inline void* allocate(size_t size,
                                             recording::AllocatingFunction function = recording::kMalloc) {
  if (Observer::counts_ahead(function, size)) [[likely]]
    return backend.malloc(size);
  asm("" : "+r"(size));  // Or GCC saves a register for it before the jump above.
  return Observer::allocated<Fit::kByRequest>(function, backend.malloc(size), size);
}

[[gnu::always_inline]] inline void* allocate_zeroed(size_t count, size_t size) {
  if (size_t total = 0; !__builtin_mul_overflow(count, size, &total) &&
                        Observer::counts_ahead(recording::kCalloc, total)) [[likely]]
    return backend.calloc(count, size);
  return Observer::allocated<Fit::kByRequest>(recording::kCalloc,
                                              or_out_of_memory(backend.calloc(count, size)), count * size);
}

[[gnu::always_inline]] inline void release(void* block) {
  Observer::release(recording::kFree, block, backend.free);
}

[[gnu::noinline]] inline void* resize_live_block(void* block, size_t size,
                                                 recording::AllocatingFunction function) {
  if (size == 0) [[unlikely]] {
    Observer::release(recording::kReallocFree, block, backend.free);
    return nullptr;
  }
  Observer::Resize observed(block, size);
  return observed.finish<Fit::kWhole>(function, or_out_of_memory(backend.realloc(block, size)));
}

[[gnu::always_inline]] inline void* resize(recording::AllocatingFunction function, void* block, size_t size) {
  // Some programs, Lua among them, make every allocation this way.
  if (block == nullptr) return allocate(size, function);
  if (size != 0 && Observer::counts_ahead(function, size, true)) [[likely]]
    return backend.realloc(block, size);
  return resize_live_block(block, size, function);
}

// Rounds `alignment` up to a power of two, as glibc's memalign does.
inline void* allocate_aligned_by(int (*posix)(void**, size_t, size_t), size_t alignment, size_t size) {
  if (alignment > SIZE_MAX / 2 + 1) {
    errno = EINVAL;
    return nullptr;
  }
  alignment = std::bit_ceil(alignment < 16 ? 16 : alignment);
  void* block = nullptr;
  int error = posix(&block, alignment, size);
  // mimalloc 2.0.9 takes a block whose size is a multiple of the alignment to be aligned, which is not
  // always so. With any other size it checks.
  if (error == 0 && (reinterpret_cast<uintptr_t>(block) & (alignment - 1)) != 0) [[unlikely]] {
    backend.free(block);
    error = posix(&block, alignment, size + 1);
  }
  return or_out_of_memory(error == 0 ? block : nullptr);
}

inline void* allocate_aligned(size_t alignment, size_t size) {
  if (!backend.resolved) resolve_backend();
  // A program with its own posix_memalign will free this block itself, so it must come from there.
  return allocate_aligned_by(backend.program_aligns ? ::posix_memalign : backend.posix_memalign, alignment,
                             size);
}

}  // namespace allocswap::shim
