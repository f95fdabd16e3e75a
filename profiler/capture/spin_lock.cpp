#include "profiler/capture/spin_lock.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

#include "profiler/capture/keep_errno.h"

namespace allocswap::capture {

void Locked::wait() {
  const KeepErrno keep_errno;
  for (int tries = 0;
       lock_.load(std::memory_order_relaxed) || lock_.exchange(true, std::memory_order_acquire); ++tries) {
    if (tries < 1000) continue;
    // Sleep, since a yield would not let a holder of lower priority run. libc's nanosleep is a
    // cancellation point, which malloc must not be.
    const timespec pause{0, 20'000};
    syscall(SYS_nanosleep, &pause, nullptr);
  }
}

}  // namespace allocswap::capture
