// Memory for the recorder's own tables, straight from the kernel. A forked child does not inherit it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace allocswap::capture {

// These are system calls, not libc's functions, which an allocator may replace. They return null on
// failure, and leave errno alone.
void* map_memory(size_t size, int flags, int file = -1);
void* remap_memory(void* start, size_t old_size, size_t new_size);
void unmap_memory(void* start, size_t size);
bool advise_memory(void* start, size_t size, int advice);

// Where the program's address space is limited, the recorder keeps to a small share of it, and otherwise
// gives way. Nothing asks the kernel while sampling, since a sandbox may forbid that by then.
// True if there is a limit.
bool read_limits();
size_t allowance();
// False, and counts nothing, if `size` more bytes would exceed the allowance.
bool add_to_footprint(size_t size);
void forget_footprint();
// From now on, our mappings are unlocked, so that they do not count against the program's locked memory.
void note_mlockall();
void unlock_memory(const void* start, size_t size);

using VisitMemory = void (*)(void* start, size_t size);

// Zeroed memory that keeps its contents as it grows. Pass null and 0 to start.
void* grow_private(void* start, size_t old_size, size_t new_size);

// Empty when all zero. Growing may move the items.
template <typename T>
class GrowingArray {
 public:
  [[nodiscard]] bool reserve(size_t count) {
    if (count <= capacity_) [[likely]]
      return true;
    const size_t capacity = count < 2 * capacity_ ? 2 * capacity_ : count < kFewest ? kFewest : count;
    void* grown = grow_private(items_, capacity_ * sizeof(T), capacity * sizeof(T));
    if (grown == nullptr) return false;
    items_ = static_cast<T*>(grown);
    capacity_ = capacity;
    return true;
  }
  void visit_memory(VisitMemory visit) {
    if (items_ != nullptr) visit(items_, capacity_ * sizeof(T));
  }
  T& operator[](size_t index) { return items_[index]; }
  [[nodiscard]] uintptr_t address() const { return reinterpret_cast<uintptr_t>(items_); }
  [[nodiscard]] size_t capacity() const { return capacity_; }

 private:
  static constexpr size_t kFewest = 4096 / sizeof(T);
  T* items_ = nullptr;
  size_t capacity_ = 0;
};

}  // namespace allocswap::capture
