// Finds glibc's chunks by their headers, while they change. What it cannot follow, it leaves out.
#pragma once

#include <functional>

#include "launcher/census/segments.h"
#include "launcher/system/process_memory.h"

namespace allocswap::census {

// A chunk's segment starts with the word that holds its size, and the block follows that.
inline constexpr uint64_t kSizeWord = 8;

using AddSegment = std::function<void(uint64_t start, uint64_t end, Segments::Kind kind)>;

void walk_main_heap(ProcessMemory& memory, uint64_t start, uint64_t end, const AddSegment& add);
// The heaps of threads and the blocks that have a mapping each, among other anonymous memory.
void walk_mapped_heaps(ProcessMemory& memory, uint64_t start, uint64_t end, const AddSegment& add);

// Of a segment that the walk found free.
bool is_still_free(ProcessMemory& memory, uint64_t start, uint64_t end);
// A chunk in a thread's cache or a fast bin is marked as in use. But it starts with a link to another, or to
// none, masked with its own address.
bool looks_cached(ProcessMemory& memory, const Segments& segments, uint64_t start, uint64_t end);

}  // namespace allocswap::census
