// Records the anonymous memory that the program and its allocator map.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>

#include "processor/processor.h"
#include "profiler/recording/layout.h"

namespace allocswap::capture {

// `owner` is a Range's. Returns the earlier owner of the first byte.
uint32_t assign_mapping(const void* start, size_t size, uint32_t owner);
// Gives it to the caller's stack.
void assign_mapping_to_caller(const void* start, size_t size);
// Call it before munmap or mremap, since another thread may get the addresses straight after.
uint32_t give_up_mapping(const void* start, size_t size);

// The bookkeeping around the program's or the allocator's calls. It is inlined, so as to add no frame to a
// stack.
[[gnu::always_inline]] inline void note_mapping(bool is_heap, void* start, size_t size) {
  if (is_heap) {
    assign_mapping(start, size, recording::Range::kAllocator);
  } else {
    assign_mapping_to_caller(start, size);
  }
}

[[gnu::always_inline]] inline void* after_mmap(bool is_heap, void* start, size_t size, int flags) {
  if (start == MAP_FAILED) return start;
  if ((flags & MAP_ANONYMOUS) != 0) {
    note_mapping(is_heap, start, processor::whole_pages(size));
  } else {
    give_up_mapping(start, size);
  }
  return start;
}

template <typename Call>
[[gnu::always_inline]] inline void* around_mremap(bool is_heap, void* start, size_t old_size, size_t size,
                                                  int flags, Call call) {
  const uint32_t owner = give_up_mapping(start, old_size);
  void* moved = call();
  if (owner != recording::Range::kNobody && (moved == MAP_FAILED || (flags & MREMAP_DONTUNMAP) != 0))
    assign_mapping(start, processor::whole_pages(old_size), owner);
  return after_mmap(is_heap, moved, size, owner != recording::Range::kNobody ? MAP_ANONYMOUS : 0);
}

}  // namespace allocswap::capture
