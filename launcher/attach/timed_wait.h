// The kernel cannot take some waits up again after a stop. We make them anew, for the time that they had
// left.
#pragma once

#include <optional>

#include "launcher/attach/processor.h"
#include "launcher/attach/running_process.h"

namespace allocswap {

// What a waiting thread's /proc shows. `code` is where it made the call.
struct Wait {
  KernelCall call;
  uint64_t code = 0;
};

// Whether the kernel takes it up again after a stop through a call of its own, restart_syscall.
bool goes_on_by_restart(long call);
// Whether making it anew would start a time limit over.
bool has_time_limit(const RunningProcess& process, const KernelCall& call);
// Whether that limit is an argument that we may change. Only libc is known not to count on its registers.
bool can_shorten(const RunningProcess& process, const Wait& wait);
// The call with its limit less `seconds`. It may write a timespec at `scratch`, in the process.
KernelCall shortened(const RunningProcess& process, KernelCall call, double seconds, uint64_t scratch);

// How long a thread has been asleep, at the least. Empty if the kernel does not tell.
std::optional<double> seconds_asleep(pid_t thread);
// It goes up whenever the thread begins to wait.
long count_waits(pid_t thread);

}  // namespace allocswap
