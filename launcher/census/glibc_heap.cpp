#include "launcher/census/glibc_heap.h"

#include <deque>

#include "launcher/system/memory_map.h"
#include "processor/processor.h"
#include "support/quantity.h"

namespace allocswap::census {
namespace {

constexpr uint64_t kPreviousIsInUse = 1, kIsMapped = 2, kFlags = 7;
constexpr uint64_t kAlignment = 16, kSmallestChunk = 32;

bool is_header(uint64_t word, uint64_t room) {
  const uint64_t size = word & ~kFlags;
  return (word & kIsMapped) == 0 && size >= kSmallestChunk && size % kAlignment == 0 && size <= room;
}

// A chunk may be merged and reused just as we step on it. So the latest stay open to doubt, and if the way is
// lost, they are read again.
void walk_chunks(ProcessMemory& memory, uint64_t first, uint64_t end, Segments::Kind top,
                 const AddSegment& add) {
  constexpr size_t kOpenToDoubt = 256;
  constexpr int kMostTries = 4;
  struct Chunk {
    uint64_t address, size;
    Segments::Kind kind;
  };
  std::deque<Chunk> latest;
  const auto settle = [&](size_t kept) {
    for (; latest.size() > kept; latest.pop_front()) {
      const auto [address, size, kind] = latest.front();
      add(address + kSizeWord, std::min(address + size + kSizeWord, end), kind);
    }
  };
  uint64_t lost_at = 0;
  for (uint64_t at = first, tries = 0; at < end;) {
    const uint64_t header = memory.word_at(at + kSizeWord, end);
    const bool follows_free = (header & kPreviousIsInUse) == 0 && !latest.empty();
    // A heap that is full ends in a fence.
    const bool is_fence = end - at <= kSmallestChunk && (header & ~kFlags) < kSmallestChunk;
    if ((is_fence || is_header(header, end - at)) &&
        (!follows_free || memory.word_at(at, end) == latest.back().size)) {
      if (follows_free) latest.back().kind = Segments::kFree;
      if (is_fence) break;
      const uint64_t size = header & ~kFlags;
      latest.push_back({at, size, at + size == end ? top : Segments::kBlock});
      settle(kOpenToDoubt);
      at += size;
      continue;
    }
    tries = at > lost_at + kMiB ? 1 : tries + 1;
    lost_at = std::max(lost_at, at);
    if (tries >= kMostTries || latest.empty()) {
      if (!latest.empty()) latest.pop_back();  // Only the next header could say whether it is free.
      break;
    }
    at = latest.front().address;
    latest.clear();
    memory.forget();
  }
  settle(0);
}

// Returns its end, or `start` if it is none. The sizes of its header and its arena vary with the version.
uint64_t walk_thread_heap(ProcessMemory& memory, uint64_t start, uint64_t limit, const AddSegment& add) {
  const std::optional<ThreadHeap> heap = thread_heap_at(memory, start);
  if (!heap) return start;
  const uint64_t end = std::min(start + heap->size, limit);
  const bool has_arena = heap->arena - start < processor::kSmallestPage && heap->arena % kAlignment == 0;
  for (const uint64_t first : has_arena
                                  ? std::array{heap->arena + 2208, heap->arena + 2128, heap->arena + 2112}
                                  : std::array{start + 32, start + 48, start + 48}) {
    if (first >= end || !is_header(memory.word_at(first + kSizeWord, end), kThreadHeapSize)) continue;
    add(start, first + kSizeWord, Segments::kTables);
    walk_chunks(memory, first, end, Segments::kFreeTop, add);
    return end;
  }
  return start;
}

}  // namespace

void walk_main_heap(ProcessMemory& memory, uint64_t start, uint64_t end, const AddSegment& add) {
  walk_chunks(memory, (start + kAlignment - 1) & -kAlignment, end, Segments::kFree, add);
}

void walk_mapped_heaps(ProcessMemory& memory, uint64_t start, uint64_t end, const AddSegment& add) {
  for (uint64_t at = start, next = 0; at < end && !memory.is_gone(); at = next) {
    next = processor::whole_pages(std::max(walk_thread_heap(memory, at, end, add), at + 1));
    if (next > at + processor::page_size()) continue;
    const uint64_t header = memory.word_at(at + kSizeWord, end), size = header & ~kFlags;
    if (header % processor::page_size() != kIsMapped || size == 0 || size > end - at ||
        memory.word_at(at, end) != 0)
      continue;
    add(at + kSizeWord, next = at + size, Segments::kBlock);
  }
}

// The top chunk ends with its heap, and no header follows it.
bool is_still_free(ProcessMemory& memory, uint64_t start, uint64_t end) {
  const bool is_top = end % kAlignment == 0;
  return (memory.word_at(start, start + kMiB) & ~kFlags) == end - start + (is_top ? kSizeWord : 0) &&
         (is_top || (memory.word_at(end, end + kMiB) & kPreviousIsInUse) == 0);
}

// A cache links to the next block, and a fast bin to the header before that.
bool looks_cached(ProcessMemory& memory, const Segments& segments, uint64_t start, uint64_t end) {
  constexpr uint64_t kLargestCached = 1040;
  if (end - start > kLargestCached) return false;
  const uint64_t block = start + kSizeWord, link = memory.word_at(block, block + kMiB) ^ block >> 12;
  if (link == 0) return true;
  if (link % kAlignment != 0 || link >> 57 != 0 || !segments.may_hold(link)) return false;
  const auto is_like_it = [&](uint64_t other) {
    const Segments::Found found = segments.find(other), next = segments.find(other + end - start);
    return found.is_start && next.is_start && next.index == found.index + 1;
  };
  return is_like_it(link - kSizeWord) || is_like_it(link + kSizeWord);
}

}  // namespace allocswap::census
