// The functions that some allocator lacks or gets wrong. Left to glibc, they would hand out blocks
// that the backend's free cannot take.
#include <gnu/libc-version.h>
#include <malloc.h>
#include <sys/auxv.h>

#include <cstring>

#include "shim/loader/loaded_object.h"
#include "shim/swap/family.h"

namespace recording = allocswap::recording;
namespace shim = allocswap::shim;

namespace {

[[gnu::always_inline]] inline void* observed_aligned(recording::AllocatingFunction function, size_t alignment,
                                                     size_t size) {
  return shim::Observer::allocated(function, shim::allocate_aligned(alignment, size), size);
}

size_t whole_pages(size_t size) {
  const size_t page = getauxval(AT_PAGESZ);
  return size > SIZE_MAX - page ? SIZE_MAX : (size + page - 1) & ~(page - 1);
}

// libc's own function when the next malloc is a wrapper around it, else null.
template <typename Function>
Function* unwrapped(std::atomic<Function*>& cache, const char* name) {
  shim::resolve_backend();
  if (!shim::backend.wraps_libc) return nullptr;
  if (cache == nullptr) cache = reinterpret_cast<Function*>(shim::loaded_libc().find(name));
  return cache;
}

// Taking the address keeps the call open to a program's own malloc.
void* (*volatile program_malloc)(size_t) = malloc;

char* copy_text(const char* text, size_t length) {
  auto* copy = static_cast<char*>(program_malloc(length + 1));
  if (copy == nullptr) return nullptr;
  copy[length] = '\0';
  return static_cast<char*>(std::memcpy(copy, text, length));
}

}  // namespace

extern "C" {

ALLOCSWAP_EXPORT int posix_memalign(void** result, size_t alignment, size_t size) noexcept {
  if (alignment < sizeof(void*) || !std::has_single_bit(alignment)) return EINVAL;
  void* block = shim::allocate_aligned_by(shim::backend.posix_memalign, alignment, size);
  if (block == nullptr) return ENOMEM;
  *result = shim::Observer::allocated(recording::kPosixMemalign, block, size);
  return 0;
}

ALLOCSWAP_EXPORT void* aligned_alloc(size_t alignment, size_t size) noexcept {
  if (!std::has_single_bit(alignment) && strverscmp(gnu_get_libc_version(), "2.38") >= 0) {
    errno = EINVAL;  // Earlier versions round it up.
    return nullptr;
  }
  return observed_aligned(recording::kAlignedAlloc, alignment, size);
}

ALLOCSWAP_EXPORT void* memalign(size_t alignment, size_t size) noexcept {
  return observed_aligned(recording::kMemalign, alignment, size);
}

ALLOCSWAP_EXPORT void* valloc(size_t size) noexcept {
  return observed_aligned(recording::kValloc, getauxval(AT_PAGESZ), size);
}

ALLOCSWAP_EXPORT void* pvalloc(size_t size) noexcept {
  void* block = shim::allocate_aligned(getauxval(AT_PAGESZ), whole_pages(size));
  return shim::Observer::allocated(recording::kPvalloc, block, size);
}

ALLOCSWAP_EXPORT void* reallocarray(void* block, size_t count, size_t size) noexcept {
  size_t total = 0;
  if (__builtin_mul_overflow(count, size, &total)) {
    errno = ENOMEM;
    return nullptr;
  }
  shim::resolve_backend();
  if (shim::backend.program_has_malloc) return realloc(block, total);
  return shim::resize(recording::kReallocarray, block, total);
}

// Sizes are dropped: a wrong one is harmless on glibc, and corrupts other allocators.
ALLOCSWAP_EXPORT void free_sized(void* block, size_t /*size*/) noexcept { free(block); }
ALLOCSWAP_EXPORT void free_aligned_sized(void* block, size_t /*alignment*/, size_t /*size*/) noexcept {
  free(block);
}
ALLOCSWAP_EXPORT void cfree(void* block) noexcept { free(block); }

// mimalloc 3 replaces these two, and would hand its blocks to a program that has its own free.
ALLOCSWAP_EXPORT char* strdup(const char* text) noexcept { return copy_text(text, std::strlen(text)); }

ALLOCSWAP_EXPORT char* strndup(const char* text, size_t limit) noexcept {
  return copy_text(text, strnlen(text, limit));
}

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): glibc's names.
ALLOCSWAP_EXPORT void* __libc_malloc(size_t size) noexcept {
  static constinit std::atomic<void* (*)(size_t)> cache{};
  auto* direct = unwrapped(cache, "malloc");
  return direct != nullptr ? direct(size) : shim::allocate(size);
}

ALLOCSWAP_EXPORT void* __libc_calloc(size_t count, size_t size) noexcept {
  static constinit std::atomic<void* (*)(size_t, size_t)> cache{};
  auto* direct = unwrapped(cache, "calloc");
  return direct != nullptr ? direct(count, size) : shim::allocate_zeroed(count, size);
}

ALLOCSWAP_EXPORT void* __libc_realloc(void* block, size_t size) noexcept {
  static constinit std::atomic<void* (*)(void*, size_t)> cache{};
  auto* direct = unwrapped(cache, "realloc");
  return direct != nullptr ? direct(block, size) : shim::resize(recording::kRealloc, block, size);
}

ALLOCSWAP_EXPORT void __libc_free(void* block) noexcept {
  static constinit std::atomic<void (*)(void*)> cache{};
  auto* direct = unwrapped(cache, "free");
  return direct != nullptr ? direct(block) : shim::release(block);
}

// A program's own posix_memalign may be built on this, so it must not call that.
ALLOCSWAP_EXPORT void* __libc_memalign(size_t alignment, size_t size) noexcept {
  static constinit std::atomic<void* (*)(size_t, size_t)> cache{};
  if (auto* direct = unwrapped(cache, "memalign")) return direct(alignment, size);
  return shim::Observer::allocated(
      recording::kMemalign, shim::allocate_aligned_by(shim::backend.posix_memalign, alignment, size), size);
}

ALLOCSWAP_EXPORT void* __libc_valloc(size_t size) noexcept {
  return __libc_memalign(getauxval(AT_PAGESZ), size);
}

ALLOCSWAP_EXPORT void* __libc_pvalloc(size_t size) noexcept { return __libc_valloc(whole_pages(size)); }
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

}  // extern "C"
