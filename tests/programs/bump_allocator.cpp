// A whole allocator that never reuses memory. It stands in for a program's own malloc, and with
// PREFIXED for a mimalloc that exports only mi_* names.
#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstring>

#ifdef PREFIXED
#define NAME(function) mi_##function
#else
#define NAME(function) function
#endif

namespace {

constexpr size_t kHeapSize = size_t{1} << 30;
char* heap = nullptr;
std::atomic<size_t> used{0};

bool owns(const void* block) { return heap != nullptr && block >= heap && block < heap + kHeapSize; }

void* bump(size_t alignment, size_t size) {
  if (heap == nullptr)
    heap = static_cast<char*>(
        mmap(nullptr, kHeapSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  if (size > kHeapSize / 4) return nullptr;
  const auto start = reinterpret_cast<uintptr_t>(heap + used.fetch_add(size + 2 * alignment) + alignment);
  auto* block = reinterpret_cast<size_t*>((start + alignment - 1) & ~(alignment - 1));
  block[-1] = size;
  return block;
}

}  // namespace

extern "C" {
void* NAME(malloc)(size_t size) { return bump(16, size); }
void* NAME(calloc)(size_t count, size_t size) { return bump(16, count * size); }
size_t NAME(malloc_usable_size)(void* block) {
  return block != nullptr ? static_cast<size_t*>(block)[-1] : 0;
}

void NAME(free)(void* block) {
  if (block != nullptr && !owns(block)) __builtin_trap();
}

void* NAME(realloc)(void* block, size_t size) {
  const size_t old_size = NAME(malloc_usable_size)(block);
  void* moved = bump(16, size);
  return block != nullptr && moved != nullptr ? std::memcpy(moved, block, old_size < size ? old_size : size)
                                              : moved;
}

int NAME(posix_memalign)(void** block, size_t alignment, size_t size) {
  *block = bump(alignment < 16 ? 16 : alignment, size);
  return *block != nullptr ? 0 : ENOMEM;
}

#ifdef PREFIXED
void* mi_umalloc(size_t size, size_t* /*given*/) { return bump(16, size); }
void mi_free_small(void* /*block*/) {}
int mi_version() { return PREFIXED; }
bool mi_is_in_heap_region(const void* block) { return owns(block); }
#endif
}
