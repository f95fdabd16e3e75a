// The bodies of operator new and operator delete.
#pragma once

#include <new>

#include "shim/family.h"

namespace allocswap::shim {

inline constexpr const char* kSetNewHandler = "_ZSt15set_new_handlerPFvvE";

// The function of that mangled name in the program's C++ runtime.
void* find_runtime_function(const char* name);

// The runtime's operator has all that we cannot do without linking it: the new_handler loop,
// bad_alloc, and forwarding to the forms that the program replaced.
template <typename Result, typename... Arguments>
Result defer_to_runtime(std::atomic<void*>& cache, const char* name, Arguments... arguments) {
  if (cache.load(std::memory_order_relaxed) == nullptr) cache = find_runtime_function(name);
  return reinterpret_cast<Result (*)(Arguments...)>(cache.load(std::memory_order_relaxed))(arguments...);
}

[[gnu::always_inline]] inline void* allocate_object(size_t size) { return backend.malloc(size); }
[[gnu::always_inline]] inline void* allocate_object(size_t size, const std::nothrow_t* /*tag*/) {
  return backend.malloc(size);
}
[[gnu::always_inline]] inline void* allocate_object(size_t size, std::align_val_t alignment,
                                                    const std::nothrow_t* /*tag*/ = nullptr) {
  return allocate_aligned_by(backend.posix_memalign, static_cast<size_t>(alignment), size);
}

// `Function` and the argument types tell the twenty operators apart, so each has its own cache.
// A reference to nothrow_t travels as the pointer that it is in the ABI. The name comes last, so that
// the fast paths move no register and reach these by a jump.
template <recording::AllocatingFunction Function, typename... Rest>
[[gnu::noinline]] void* new_slowly(size_t size, Rest... rest, const char* name) {
  static constinit std::atomic<void*> cache{};
  if (!backend.resolved) {
    resolve_backend();
    if (void* block = backend.serves_operators ? allocate_object(size, rest...) : nullptr) {
      return Observer::allocated(Function, block, size);
    }
  }
  return defer_to_runtime<void*>(cache, name, size, rest...);
}

template <recording::FreeingFunction Function, typename... Rest>
[[gnu::noinline]] void delete_slowly(void* block, Rest... rest, const char* name) {
  static constinit std::atomic<void*> cache{};
  resolve_backend();
  if (backend.serves_operators) return Observer::release(Function, block, backend.free);
  defer_to_runtime<void>(cache, name, block, rest...);
}

template <recording::AllocatingFunction Function, typename... Rest>
[[gnu::always_inline]] inline void* new_object(const char* name, size_t size, Rest... rest) {
  if (backend.serves_operators) [[likely]] {
    if (void* block = allocate_object(size, rest...)) [[likely]]
      return Observer::allocated<sizeof...(Rest) == 0>(Function, block, size);
  }
  return new_slowly<Function, Rest...>(size, rest..., name);
}

template <recording::FreeingFunction Function, typename... Rest>
[[gnu::always_inline]] inline void delete_object(const char* name, void* block, Rest... rest) {
  if (backend.serves_operators) [[likely]]
    return Observer::release(Function, block, backend.free);
  delete_slowly<Function, Rest...>(block, rest..., name);
}

}  // namespace allocswap::shim
