// Tells the size of a block without a call to its allocator, where that has size classes. All blocks that
// start in one page of such an allocator have one size, so each allocation notes it for the frees that
// follow.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace allocswap::capture {

// What is known of a new block before its allocator is asked.
enum class Fit {
  kByRequest,  // Straight from malloc or calloc, so the same request always gets the same size.
  kWhole,      // It fills its place, as any from realloc does.
  kUnknown     // It may start within its place, for the sake of an alignment, and so be smaller than its
               // neighbours.
};

// Empty when all zero. A page's size cannot change while a block in it is live, so threads need no order.
class BlockSizes {
 public:
  // 0 if it is not known.
  [[gnu::always_inline]] int64_t find(const void* block) {
    const uint64_t rest = entry_of(block).load(std::memory_order_relaxed) ^ page_of(block);
    return rest << (64 - kSizeShift) == 0 ? static_cast<int64_t>(rest >> kSizeShift) : 0;
  }

  [[gnu::always_inline]] bool has(const void* block, uint64_t given) {
    return entry_of(block).load(std::memory_order_relaxed) == (page_of(block) | given << kSizeShift);
  }

  void note(const void* block, uint64_t given, Fit fit) {
    const uint64_t wanted = fit == Fit::kUnknown  ? kMixed
                            : given <= UINT16_MAX ? page_of(block) | given << kSizeShift
                                                  : 0;
    std::atomic<uint64_t>& entry = entry_of(block);
    for (uint64_t held = entry.load(std::memory_order_relaxed); held != wanted && held != kMixed;) {
      if (entry.compare_exchange_weak(held, wanted, std::memory_order_relaxed)) return;
    }
  }

  void give_up() {
    for (std::atomic<uint64_t>& entry : entries_) entry.store(kMixed, std::memory_order_relaxed);
  }

 private:
  // An entry has the size above the page's number, which a census does not take for a pointer.
  static constexpr uint64_t kPage = 4096, kSizeShift = 48, kEntries = 1 << 16;
  // It matches no page, and stays, since the odd block may outlive any other that shares its entry.
  static constexpr uint64_t kMixed = 1;

  [[gnu::always_inline]] static uint64_t page_of(const void* block) {
    return reinterpret_cast<uintptr_t>(block) / kPage;
  }
  [[gnu::always_inline]] std::atomic<uint64_t>& entry_of(const void* block) {
    return entries_[page_of(block) % kEntries];
  }

  std::array<std::atomic<uint64_t>, kEntries> entries_{};
};

}  // namespace allocswap::capture
