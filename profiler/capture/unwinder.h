// Walks the stack by .eh_frame, with no lock, no allocation and no descriptor.
#pragma once

#include <array>
#include <cstdint>

#include "profiler/capture/host.h"
#include "profiler/recording/layout.h"

namespace allocswap::capture {

struct Registers {
  uintptr_t pc, stack, frame;
};

// The registers of the caller of the function that this expands in.
[[gnu::always_inline]] inline Registers caller_registers() {
  const auto* frame = static_cast<const uintptr_t*>(__builtin_frame_address(0));
  return {frame[1], reinterpret_cast<uintptr_t>(frame + 2), frame[0]};
}

struct Stack {
  static constexpr int kAddressBits = 48;
  size_t depth;
  uint64_t hash;
  std::array<uint64_t, recording::kMaxFrames> entries;  // A module's index above a return address.

  [[nodiscard]] uint16_t module(size_t level) const { return entries[level] >> kAddressBits; }
  [[nodiscard]] uintptr_t address(size_t level) const { return entries[level] << 16 >> 16; }
};

// `readable` is the part of this thread's stack that is known to be mapped. It grows as needed.
void unwind(Registers registers, AddressRange& readable, Stack& stack);

}  // namespace allocswap::capture
