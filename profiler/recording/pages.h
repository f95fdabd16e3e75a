// Shares out the pages of a recording among its writers, with no lock.
#pragma once

#include <algorithm>

#include "profiler/recording/layout.h"

namespace allocswap::recording {

inline constexpr size_t kUnitsInWord = 64;

inline bool is_vacant(const Header& header, size_t offset) {
  const size_t unit = offset / processor::kSmallestPage;
  return header.has_vacancies.load(std::memory_order_relaxed) && offset < kMostBytes &&
         (header.vacant[unit / kUnitsInWord].load(std::memory_order_relaxed) >> unit % kUnitsInWord & 1) != 0;
}

// They must be zeroed already.
inline void vacate(Header& header, size_t offset, size_t size) {
  header.has_vacancies = true;
  for (size_t unit = offset / processor::kSmallestPage; size > 0; ++unit, size -= processor::kSmallestPage)
    header.vacant[unit / kUnitsInWord].fetch_or(uint64_t{1} << unit % kUnitsInWord,
                                                std::memory_order_release);
}

// The lowest run that fits and lies within one word of the map, or 0.
inline size_t take_vacant_pages(Header& header, size_t size, size_t limit) {
  const size_t units = size / processor::kSmallestPage,
               step = processor::page_size() / processor::kSmallestPage;
  if (units > kUnitsInWord || !header.has_vacancies.load(std::memory_order_relaxed)) return 0;
  const size_t end = std::min({header.reserved.load(std::memory_order_relaxed), limit, kMostBytes}) /
                     processor::kSmallestPage;
  for (size_t first = 0; first < end; first += kUnitsInWord) {
    std::atomic<uint64_t>& word = header.vacant[first / kUnitsInWord];
    uint64_t bits = word.load(std::memory_order_relaxed);
    for (size_t shift = 0;
         shift + units <= kUnitsInWord && first + shift + units <= end && bits >> shift != 0; shift += step) {
      const uint64_t run = UINT64_MAX >> (kUnitsInWord - units) << shift;
      while ((bits & run) == run) {
        if (word.compare_exchange_weak(bits, bits & ~run, std::memory_order_acquire))
          return (first + shift) * processor::kSmallestPage;
      }
    }
  }
  return 0;
}

// The offset of `size` zeroed bytes that end at or below `limit`, or 0. Whatever has been written over the
// header, they are whole pages that lie past it.
inline size_t take_pages(Header& header, size_t size, size_t limit) {
  if (const size_t offset = take_vacant_pages(header, size, limit); offset >= kFirstChunk) return offset;
  uint64_t offset = header.reserved.load(std::memory_order_relaxed);
  do {
    if (offset < kFirstChunk || offset % processor::page_size() != 0 || offset > limit ||
        size > limit - offset)
      return 0;
  } while (!header.reserved.compare_exchange_weak(offset, offset + size, std::memory_order_relaxed));
  return offset;
}

}  // namespace allocswap::recording
