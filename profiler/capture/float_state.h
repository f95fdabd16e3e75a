#pragma once

#include <xmmintrin.h>

namespace allocswap::capture {

// While it lives, arithmetic rounds as usual and cannot trap. Afterwards the program's flags are as they
// were. Writing the register is slow, so that is done only where it differs.
class KeepFloatState {
 public:
  KeepFloatState() {
    if ((saved_ & ~_MM_EXCEPT_MASK) != kDefault) _mm_setcsr(kDefault);
  }
  KeepFloatState(const KeepFloatState&) = delete;
  KeepFloatState& operator=(const KeepFloatState&) = delete;
  ~KeepFloatState() {
    if (_mm_getcsr() != saved_) _mm_setcsr(saved_);
  }

 private:
  static constexpr unsigned kDefault = _MM_MASK_MASK;
  unsigned saved_ = _mm_getcsr();
};

}  // namespace allocswap::capture
