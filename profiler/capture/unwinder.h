// Walks the stack by .eh_frame, with no lock, no allocation and no descriptor.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "profiler/capture/host.h"
#include "profiler/recording/layout.h"

namespace allocswap::capture {

using processor::caller_registers;
using processor::Registers;

// The stack words that decided a walk.
struct Evidence {
  static constexpr size_t kMostWords = 48;
  bool is_complete;  // False if the walk was too long, or depended on anything else.
  uint32_t count, highest_offset;
  uintptr_t frame_pointer;                   // The register's first value if the walk used it, or else 0.
  std::array<uint32_t, kMostWords> offsets;  // From the first stack pointer.
  std::array<uintptr_t, kMostWords> values;

  void add(uintptr_t offset, uintptr_t value) {
    is_complete = is_complete && count < kMostWords && offset <= UINT32_MAX;
    if (!is_complete) return;
    highest_offset = offset > highest_offset ? offset : highest_offset;
    offsets[count] = offset;
    values[count++] = value;
  }

  [[gnu::always_inline]] bool still_holds(Registers registers) const {
    if (frame_pointer != 0 && frame_pointer != registers.frame) return false;
    for (size_t index = 0; index < count; ++index) {
      if (*reinterpret_cast<const uintptr_t*>(registers.stack + offsets[index]) != values[index])
        return false;
    }
    return true;
  }
};

struct Stack {
  static constexpr int kAddressBits = 48;
  static constexpr uint16_t kInterpreted = UINT16_MAX;  // In place of a module, above the id of a line.
  using Words = std::array<uint64_t, recording::kMaxFrames>;
  size_t depth;
  bool is_interpreters_call;  // The innermost frame that is not ours is in the file of the interpreter.
  uint64_t hash;
  Evidence evidence;
  AddressRange readable_after_guess;
  uintptr_t interrupted_link;  // The link register, where the last step was out of a signal handler.
  // A module's index above a return address, which for an unloadable one is from its base. Or kCutFrame.
  Words entries;
  Words stack_pointers;  // Of the native frames.
  // The rest is room for a MixedStack.
  Words lines, line_places;
  std::array<uint64_t, 3 * recording::kMaxFrames / 2> spare_words;
  std::array<int, 3 * recording::kMaxFrames / 2> spare_numbers;

  [[gnu::always_inline]] static uint64_t mix(uint64_t hash, uint64_t word) {
    return std::rotl((hash ^ word) * 0x9e3779b97f4a7c15, 29);
  }
  [[nodiscard]] uint16_t module(size_t level) const { return entries[level] >> kAddressBits; }
  [[nodiscard]] uintptr_t address(size_t level) const { return entries[level] << 16 >> 16; }
};

// `readable` is the part of this thread's stack that is known to be mapped. It grows as needed. Each run of
// frames in the module `folded`, with the generated code that called them, gets one entry.
void unwind(const Registers& start, AddressRange& readable, Stack& stack,
            uint16_t folded = Stack::kInterpreted);
// Calls `visit` with each frame of this thread's stack, from our own outwards, while that returns true.
// The result is true if it came to the root.
using VisitFrame = bool(void* context, Registers frame);
using SecondUnwinder = bool(VisitFrame* visit, void* context);
// For the frames that we cannot follow. It may be null.
[[gnu::visibility("hidden")]] extern constinit SecondUnwinder* second_unwinder;
bool is_page_readable(uintptr_t page);

// Before a module's index is used at another address.
void forget_rules_of(uint16_t module);
void forget_all_rules();

}  // namespace allocswap::capture
