// Reads .eh_frame: how to get from one frame to its caller.
#pragma once

#include <cstdint>

namespace allocswap::capture {

// The frame address is the caller's stack pointer. Distances are in words.
struct FrameRule {
  enum Kind : uint16_t {
    kUndescribed,
    kUnfollowed,  // Described in a way that only libunwind follows.
    kOutermost,
    kFromStackPointer,
    kFromFramePointer,
    kRealigned,  // The frame address is stored at the frame pointer plus `offset`.
    kSignal,
    kLeaf,  // As kFromStackPointer, but the return address is still in its register.
  };
  int32_t return_address : 10 = 0;  // From where the frame pointer is saved, or else from the frame address.
  int32_t offset : 22 = 0;
  int16_t saved_frame_pointer = 0;  // From the frame address; 0 if the register is untouched.
  uint16_t kind : 4 = kUndescribed;
  uint16_t module : 12 = 0;
};

// The rule in force at `pc`, in the file whose .eh_frame_hdr is at `table`.
FrameRule find_frame_rule(const void* table, uintptr_t pc);

}  // namespace allocswap::capture
