// Reads .eh_frame: how to get from one x86-64 frame to its caller.
#pragma once

#include <cstdint>

namespace allocswap::capture {

// The frame address is the caller's stack pointer. The return address lies just below it.
struct FrameRule {
  enum Kind : uint16_t {
    kUnknown,  // Not described, or in a way that we do not follow.
    kOutermost,
    kFromStackPointer,
    kFromFramePointer,
    kRealigned,  // The frame address is stored at the frame pointer plus `offset`.
    kSignal,
  };
  int32_t offset = 0;
  int16_t saved_frame_pointer = 0;  // Relative to the frame address; 0 if the register is untouched.
  uint16_t kind : 4 = kUnknown;
  uint16_t module : 12 = 0;
};

// The rule in force at `pc`, in the file whose .eh_frame_hdr is at `table`.
FrameRule find_frame_rule(const void* table, uintptr_t pc);

}  // namespace allocswap::capture
