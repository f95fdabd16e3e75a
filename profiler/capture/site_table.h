// Finds the record of a call stack.
#pragma once

#include "profiler/capture/chunk_writer.h"
#include "profiler/capture/unwinder.h"

namespace allocswap::capture {

// Empty when all zero. Lookups take no lock. Stacks are told apart by a 64-bit hash alone.
class SiteTable {
 public:
  // Gives the overflow bucket when there is no room for a new site, and null if none for that either.
  // Stacks with different `stripe` get records of their own, so that threads do not share cache lines.
  recording::Site* find_or_add(const Stack& stack, uint32_t stripe, ChunkWriter& writer);
  // It also keeps which of an interpreter's lines the process has recorded.
  bool has_line(uint64_t id) { return find(key_of_line(id)) != nullptr; }
  void add_line(uint64_t id);
  Lock& lock_of(const recording::Site* site) {
    return site_locks_[reinterpret_cast<uintptr_t>(site) / recording::kCacheLine % site_locks_.size()].lock;
  }
  void visit_memory(VisitMemory visit);

 private:
  struct Slot {
    std::atomic<uint64_t> key;
    recording::Site* site;
  };
  // The slots follow it. An outgrown table stays mapped, since a reader may still be in it.
  struct alignas(sizeof(Slot)) Slots {
    size_t capacity, count;
    Slots* outgrown;
    Slot& probe(uint64_t key);
  };
  struct alignas(recording::kCacheLine) PaddedLock {
    Lock lock{};
  };

  // Those of stacks are odd.
  static uint64_t key_of_line(uint64_t id) { return (id + 1) << 1; }
  const Slot* find(uint64_t key);
  recording::Site* add(const Stack& stack, uint64_t key, ChunkWriter& writer);
  Slots* with_room();

  std::atomic<Slots*> slots_{};
  recording::Site* overflow_ = nullptr;
  PaddedLock growth_;
  std::array<PaddedLock, 61> site_locks_{};
};

}  // namespace allocswap::capture
