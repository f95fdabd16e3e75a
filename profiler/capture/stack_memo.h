// Remembers recent walks of one thread's stack.
//
// A walk is a chain of loads, each waiting for the one before. But it is decided by its first
// registers and by the words that it read. If those are all as they were, so is its result, and
// checking that needs only loads that the processor can do side by side.
#pragma once

#include "profiler/capture/unwinder.h"

namespace allocswap::capture {

// Empty when all zero.
class StackMemo {
 public:
  [[gnu::always_inline]] recording::Site* find(Registers registers, AddressRange readable) {
    if (registers.stack < readable.start) return nullptr;
    Set& set = set_of(registers);
    for (size_t way = 0; way < kWays; ++way) {
      const Key& key = set.keys[way];
      if (key.pc != registers.pc || key.stack != registers.stack || key.highest >= readable.end) continue;
      if (set.evidence[way].still_holds(registers)) return key.site;
    }
    return nullptr;
  }

  void remember(Registers registers, const Evidence& evidence, recording::Site* site) {
    if (!evidence.is_complete) return;
    Set& set = set_of(registers);
    const size_t way = set.next++ % kWays;
    set.keys[way] = {registers.pc, registers.stack, registers.stack + evidence.highest_offset, site};
    set.evidence[way] = evidence;
  }

 private:
  static constexpr size_t kWays = 4;
  static constexpr int kSetBits = 5;

  struct Key {
    uintptr_t pc, stack, highest;
    recording::Site* site;
  };
  struct Set {
    std::array<Key, kWays> keys;
    size_t next;
    std::array<Evidence, kWays> evidence;
  };

  Set& set_of(Registers registers) {
    return sets_[(registers.pc + registers.stack * 3) * 0x9e3779b97f4a7c15 >> (64 - kSetBits)];
  }

  std::array<Set, size_t{1} << kSetBits> sets_;
};

}  // namespace allocswap::capture
