#include "profiler/capture/live_table.h"

#include <utility>

namespace allocswap::capture {

// Doubles the buckets. Each chain splits between its own bucket and one in the new half.
bool LiveTable::Shard::grow() {
  const size_t old_capacity = buckets.capacity();
  if (!buckets.reserve(old_capacity + 1)) return old_capacity > 0;
  for (size_t index = 0; index < old_capacity; ++index) {
    for (uint32_t at = std::exchange(buckets[index], 0); at != 0;) {
      LiveBlock& block = blocks[at];
      at = std::exchange(block.next, std::exchange(bucket(hash_of(block.address)), at));
    }
  }
  return true;
}

void LiveTable::set_filter(uint64_t hash, bool value) {
  std::atomic<uint64_t>& word = filter_[(hash & kFilterMask) / 64];
  const uint64_t bit = uint64_t{1} << (hash % 64);
  const uint64_t bits = word.load(std::memory_order_relaxed);
  word.store(value ? bits | bit : bits & ~bit, std::memory_order_relaxed);
}

bool LiveTable::insert(const LiveBlock& block) {
  const uint64_t hash = hash_of(block.address);
  Shard& shard = shard_of(hash);
  const Locked locked(shard.lock);
  if (shard.count >= shard.buckets.capacity() / 2 && !shard.grow()) return false;
  uint32_t index = shard.vacant;
  if (index != 0) {
    shard.vacant = shard.blocks[index].next;
    __builtin_prefetch(&shard.blocks[shard.vacant], 1);
  } else {
    if (!shard.blocks.reserve(size_t{shard.highest} + 2)) return false;
    index = ++shard.highest;
  }
  shard.blocks[index] = block;
  shard.blocks[index].next = std::exchange(shard.bucket(hash), index);
  ++shard.count;
  set_filter(hash, true);
  return true;
}

std::optional<LiveBlock> LiveTable::remove(uintptr_t address, bool clear_filter) {
  const uint64_t hash = hash_of(address);
  Shard& shard = shard_of(hash);
  const Locked locked(shard.lock);
  if (shard.count == 0) return std::nullopt;
  uint32_t* link = &shard.bucket(hash);
  while (*link != 0 && shard.blocks[*link].address != address) link = &shard.blocks[*link].next;
  if (*link == 0) return std::nullopt;
  const uint32_t index = *link;
  const LiveBlock block = shard.blocks[index];
  *link = block.next;
  shard.blocks[index].next = std::exchange(shard.vacant, index);
  shard.blocks[index].address = 0;
  --shard.count;
  // The blocks behind one filter bit share a chain only while the buckets are fewer than the bits.
  // A larger table leaves its bits set.
  if (clear_filter && shard.buckets.capacity() * kShards <= kFilterMask + 1) {
    uint32_t other = shard.bucket(hash);
    while (other != 0 && ((hash_of(shard.blocks[other].address) ^ hash) & kFilterMask) != 0) {
      other = shard.blocks[other].next;
    }
    if (other == 0) set_filter(hash, false);
  }
  return block;
}

void LiveTable::visit_memory(VisitMemory visit) {
  for (Shard& shard : shards_) {
    const Locked locked(shard.lock);
    shard.buckets.visit_memory(visit);
    shard.blocks.visit_memory(visit);
  }
}

}  // namespace allocswap::capture
