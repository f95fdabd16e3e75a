// The functions that every allocator has. Only the builds that route or record export them.
#include <malloc.h>

#include "shim/loader/loaded_object.h"
#include "shim/swap/family.h"

namespace shim = allocswap::shim;

extern "C" {

ALLOCSWAP_EXPORT void* malloc(size_t size) noexcept { return shim::allocate(size); }
ALLOCSWAP_EXPORT void free(void* block) noexcept { shim::release(block); }
ALLOCSWAP_EXPORT void* calloc(size_t count, size_t size) noexcept {
  return shim::allocate_zeroed(count, size);
}

ALLOCSWAP_EXPORT void* realloc(void* block, size_t size) noexcept {
  return shim::resize(allocswap::recording::kRealloc, block, size);
}

ALLOCSWAP_EXPORT size_t malloc_usable_size(void* block) noexcept {
  return block == nullptr ? 0 : shim::backend.malloc_usable_size(block);
}

// Some builds of mimalloc replace this, and its blocks would pass us by.
ALLOCSWAP_EXPORT char* realpath(const char* path, char* resolved) noexcept {
  static constinit std::atomic<char* (*)(const char*, char*)> next{};
  if (next == nullptr) {
    const bool replaced = shim::find_backend_function("realpath") != nullptr;
    next = reinterpret_cast<char* (*)(const char*, char*)>(replaced ? shim::loaded_libc().find("realpath")
                                                                    : shim::find_later("realpath"));
  }
  return next.load()(path, resolved);
}

}  // extern "C"
