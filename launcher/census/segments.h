// An address space, cut into blocks and what lies between them, at three bytes for each.
#pragma once

#include <algorithm>
#include <bitset>
#include <cstdint>
#include <vector>

namespace allocswap::census {

// Thrown where a pass would need more memory than it was allowed.
struct NoRoom {};

class Segments {
 public:
  enum Kind : uint8_t {
    kGap,     // Anything that is not known to be the heap's.
    kTables,  // The allocator's or the recorder's. They point to blocks, and keep none alive.
    kBlock,
    kCached,   // A block that looks freed, and in one of glibc's caches.
    kFree,     // A free chunk of glibc's.
    kFreeTop,  // The one at the end of a thread's heap, which malloc_trim leaves alone.
  };
  struct Found {
    uint32_t index;
    bool is_start;
  };

  // It reserves room for `most`, so that it never holds two copies.
  explicit Segments(size_t most);

  // From the lowest up. One that overlaps an earlier one is dropped.
  void add(uint64_t start, uint64_t end, Kind kind);

  [[nodiscard]] uint32_t size() const { return kinds.size(); }
  // False for nearly all numbers that are no address of a block.
  [[nodiscard]] bool may_hold(uint64_t address) const {
    return near_[address >> 32 & 0xffff] && address >= lowest_;
  }
  [[nodiscard]] Found find(uint64_t address) const;
  // Asks the processor for what `find` will read.
  void prefetch(uint64_t address) const;
  [[nodiscard]] uint64_t start_of(uint32_t index) const;

  // Calls `visit` with the index, the start and the end of each, in order.
  template <typename Visit>
  void for_each(Visit visit) const {
    uint64_t start = 0;
    uint32_t index = 1;
    for (size_t extent = 0; extent < extents_.size(); ++extent) {
      for (uint32_t page = extents_[extent].first; page < end_of_extent(extent); ++page) {
        const uint64_t base = (extents_[extent].number + page - extents_[extent].first) << kPageBits;
        for (; index < first_on(page + 1); ++index) {
          visit(index - 1, start, base + offsets_[index]);
          start = base + offsets_[index];
        }
      }
    }
    visit(index - 1, start, UINT64_MAX);
  }

  std::vector<Kind> kinds;

 private:
  static constexpr int kPageBits = 12;
  // Pages in a row, from the one with this number, which is `first` in `pages_`.
  struct Extent {
    uint64_t number;
    uint32_t first;
  };

  // Empty pages beyond an extent count as its end.
  [[nodiscard]] std::pair<uint32_t, bool> page_of(uint64_t address) const;
  void cut_at(uint64_t address, Kind kind);
  [[nodiscard]] uint32_t end_of_extent(size_t extent) const {
    return extent + 1 < extents_.size() ? extents_[extent + 1].first : pages_.size();
  }
  [[nodiscard]] uint32_t first_on(uint32_t page) const {
    return page < pages_.size() ? pages_[page] : size();
  }

  std::vector<Extent> extents_;
  std::vector<uint32_t> pages_;    // The first segment that starts on each, or after it.
  std::vector<uint16_t> offsets_;  // Where each segment starts, within its page.
  std::bitset<0x10000> near_;      // For each 4 GiB.
  uint64_t lowest_ = UINT64_MAX, end_ = 0;
};

}  // namespace allocswap::census
