#include "kernel/lock.h"

#include <linux/futex.h>

#include "kernel/keep_errno.h"
#include "kernel/system_call.h"

namespace allocswap {

// No filter is asked. malloc's own locks make the same two calls, and a wake that was withheld would be a
// hang.
void Locked::wait() {
  constexpr int kLooksBeforeSleep = 200;  // About as long as a holder that is running needs.
  for (int look = 0; look < kLooksBeforeSleep && lock_.load(std::memory_order_relaxed) != kAwaited; ++look) {
    uint32_t expected = kFree;
    if (lock_.load(std::memory_order_relaxed) == kFree &&
        lock_.compare_exchange_weak(expected, kHeld, std::memory_order_acquire))
      return;
  }
  const KeepErrno keep_errno;
  while (lock_.exchange(kAwaited, std::memory_order_acquire) != kFree)
    enter_kernel(SYS_futex, &lock_, long{FUTEX_WAIT_PRIVATE}, long{kAwaited}, nullptr);
}

void Locked::wake() {
  const KeepErrno keep_errno;
  enter_kernel(SYS_futex, &lock_, long{FUTEX_WAKE_PRIVATE}, 1L);
}

}  // namespace allocswap
