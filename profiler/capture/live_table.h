// The sampled blocks that are not yet freed.
#pragma once

#include <array>
#include <optional>

#include "kernel/lock.h"
#include "profiler/capture/private_memory.h"
#include "profiler/recording/layout.h"

namespace allocswap::capture {

struct LiveBlock {
  uintptr_t address;
  recording::Site* site;
  uint64_t size : 48;
  uint64_t thread : 16;
  uint64_t born;  // Nanoseconds, or 0 if its lifetime is not taken.
  float weight;
  uint32_t next;
};

// Empty when all zero. A filter of one bit for each hash value lets nearly every free skip the
// table. Blocks that are near each other hash near each other, which keeps both in the cache.
class LiveTable {
 public:
  static constexpr size_t kShards = 64;
  // Bits 12 to 17 of a hash choose the shard, so a filter word belongs to one shard and its lock.
  struct alignas(recording::kCacheLine) Shard {
    Lock lock{};
    uint32_t count = 0;
    uint32_t highest = 0;  // Index 0 stands for none.
    uint32_t vacant = 0;
    GrowingArray<uint32_t> buckets;
    GrowingArray<LiveBlock> blocks;

    uint32_t& bucket(uint64_t hash) {
      return buckets[((hash & 0xfff) | (hash >> 18 << 12)) & (buckets.capacity() - 1)];
    }
    bool grow();
  };

  // The launcher reads these from outside. A vacant block has no address.
  using Shards = std::array<Shard, kShards>;
  [[nodiscard]] const Shards& shards() const { return shards_; }

  [[gnu::always_inline]] bool may_hold(const void* block) const {
    const uint64_t hash = hash_of(reinterpret_cast<uintptr_t>(block)) & kFilterMask;
    return (filter_[hash / 64].load(std::memory_order_relaxed) >> (hash % 64) & 1) != 0;
  }

  // False when there is no memory for it.
  bool insert(const LiveBlock& block);
  std::optional<LiveBlock> remove(uintptr_t address, bool clear_filter);
  void visit_memory(VisitMemory visit);

 private:
  static constexpr uint64_t kFilterMask = (uint64_t{1} << 22) - 1;

  [[gnu::always_inline]] static uint64_t hash_of(uintptr_t address) {
    return (address >> 4) + (address >> 16) * 0x61c88647;
  }
  Shard& shard_of(uint64_t hash) { return shards_[(hash >> 12) % kShards]; }
  void set_filter(uint64_t hash, bool value);

  Shards shards_{};
  std::array<std::atomic<uint64_t>, (kFilterMask + 1) / 64> filter_{};
};

}  // namespace allocswap::capture
